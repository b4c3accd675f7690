"""The rows of a CSV, spreadsheet or JSONL file, under the names that Lookaway knows."""

import csv
import datetime
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from lookaway.errors import LookawayError

TEXT_SUFFIXES = (".csv", ".tsv")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = (*TEXT_SUFFIXES, *SHEET_SUFFIXES, *JSON_SUFFIXES)

_SPELLINGS = {
    "id": "id itemid problemid",
    "student": "student studentname name pupil",
    "task": "task",
    "question": "question problem prompt",
    "image": "image images imagepath imagefile photo picture file filename",
    "choices": "choices options",
    "key": "key answerkey correctanswer rightanswer expectedanswer",
    "answer": "answer",
    "unit": "unit",
    "precision": "precision",
    "work": "work working studentwork studentswork studentanswer studentsanswer",
    "work_image": "workimage workimages workphoto studentimage studentphoto",
}
_COLUMNS = {spelling: name for name, text in _SPELLINGS.items() for spelling in text.split()}
_COLUMNS |= {prefix + c: c.upper() for c in "abcdefgh" for prefix in ("", "option", "choice")}
_PROBLEM_COLUMNS = {"question", "image", "work_image"}
_HEADER_WITHIN = 50
csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Row:
    place: str
    """As a person would look for it: `row 7`."""
    fields: dict[str, Any]
    fault: str | None = None


def read_rows(path: Path) -> list[Row]:
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        rows = _json_rows(path)
    else:
        rows = _sheet_rows(path) if suffix in SHEET_SUFFIXES else _csv_rows(path)
    if not any(_PROBLEM_COLUMNS & row.fields.keys() for row in rows):
        if rows and rows[0].fault:
            raise LookawayError(f"{path.name}, {rows[0].place}: {rows[0].fault}")
        raise LookawayError(
            f"{path.name} has no problems; give it a header with `image` or `question`, and rows"
        )
    return rows


def _text(path: Path) -> str:
    content = path.read_bytes()
    found = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if found is None:
        raise LookawayError(f"{path.name} is not text; save it as CSV or JSONL in UTF-8")
    return str(found)


def _column(cell: object) -> str | None:
    return _COLUMNS.get(re.sub(r"\(.*?\)|[\W_]", "", str(cell).lower()))


def _header(grid: Iterable[Sequence[object]]) -> tuple[int, int]:
    """How many columns we know in the best of the first rows, and its index."""
    best = (0, 0)
    for index, cells in enumerate(islice(grid, _HEADER_WITHIN)):
        known = set(filter(None, map(_column, cells)))
        if known & _PROBLEM_COLUMNS and len(known) > best[0]:
            best = (len(known), index)
    return best


def _csv_rows(path: Path) -> list[Row]:
    text = _text(path)

    def grid(separator: str, strict: bool = False) -> Any:
        return csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
        )

    separator = max(",;\t|", key=lambda separator: _header(grid(separator))[0])
    rows: list[list[str]] = []
    try:
        rows.extend(grid(separator, strict=True))
    except csv.Error as error:
        if "end of data" in str(error):  # Read leniently, the quote would swallow every later row.
            raise LookawayError(
                f"{path.name}, row {len(rows) + 1}: a quote is never closed"
            ) from None
        rows = list(grid(separator))
    return list(_grid_rows(rows, path.name, ""))


def _sheet_rows(path: Path) -> list[Row]:
    try:
        with CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"  # Calamine does not read those.
            sheets = [book.get_sheet_by_name(n, load_merged_cells=merges) for n in book.sheet_names]
            grids = {sheet.name: _unmerged(sheet) for sheet in sheets}
    except CalamineError:
        raise LookawayError(f"{path.name} is damaged or has a password; save it again") from None
    grids = {name: grid for name, grid in grids.items() if _header(grid)[0]}
    return [
        row
        for name, grid in grids.items()
        for row in _grid_rows(grid, path.name, f"{name} " if len(grids) > 1 else "")
    ]


def _unmerged(sheet: CalamineSheet) -> list[list[Any]]:
    """A question or key that is merged over several rows belongs to each."""
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:
            cells[left : left + 1] = grid[top][left : left + 1]
    return grid


def _grid_rows(grid: Sequence[Sequence[object]], file: str, sheet: str) -> Iterator[Row]:
    known, start = _header(grid)
    if not known:
        return
    header = grid[start]
    names = _names(header, file)
    for number, cells in enumerate(grid[start + 1 :], start + 2):
        if list(map(_column, cells)) == names or not any(str(cell).strip() for cell in cells):
            continue
        fields = {name: _cell(cell) for name, cell in zip(names, cells, strict=False) if name}
        fault = None
        if any(str(cell).strip() for cell in cells[len(header) :]):
            fault = "it has more cells than the header; put quotes around text with a separator"
        for name, cell in zip(names, cells, strict=False):
            if name not in (None, "id", "student") and isinstance(
                cell, datetime.date | datetime.timedelta
            ):
                fault = f"the spreadsheet made a date of its {name}; format the column as text"
        yield Row(f"{sheet}row {number}", fields, fault)


def _names(header: Iterable[object], file: str) -> list[str | None]:
    names = list(map(_column, header))
    for name in filter(None, names):
        if names.count(name) > 1 and name not in ("id", "student"):
            raise LookawayError(f"{file} has two columns for the {name}; rename or remove one")
    return names


def _cell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # As the spreadsheet shows it: 3, and 0.3 for 0.1 + 0.2.
    if isinstance(cell, datetime.time):
        return f"{cell.hour}:{cell.minute:02}"
    return str(cell).strip().replace("\r\n", "\n").replace("\xa0", " ")


def _json_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(io.StringIO(_text(path), newline=None), 1):
        if not line.strip():
            continue
        try:
            # Numbers stay as they were written.
            item = json.loads(line, parse_float=str, parse_int=str)
            pairs = zip(_names(item.keys(), path.name), item.values(), strict=True)
        except (ValueError, RecursionError, AttributeError):
            rows.append(Row(f"line {number}", {}, "it is no JSON object; give one on each line"))
            continue
        fields = {
            n: v if isinstance(v, list | dict) else _cell(v)
            for n, v in pairs
            if n and v is not None
        }
        fields |= {
            name: item[name]
            for name in ("vision", "n", "hints", "max_tokens", "temperature")
            if name in item
        }
        if isinstance(item.get("vision"), dict):
            fields["vision"] = json.loads(line)["vision"]
        rows.append(Row(f"line {number}", fields))
    return rows
