"""The rows of a CSV, spreadsheet or JSON file, under the names that Lookaway knows."""

import csv
import datetime
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from lookaway.core.errors import LookawayError
from lookaway.problems.columns import PROBLEM_COLUMNS, TableRow, as_text, field_name, field_names
from lookaway.problems.json_rows import document_rows, line_rows
from lookaway.problems.text import open_text

TEXT_SUFFIXES = (".csv", ".tsv")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = (*TEXT_SUFFIXES, *SHEET_SUFFIXES, *JSON_SUFFIXES)
DOCUMENT_SUFFIX = ".json"
"""A table only when it is named, since a folder of photos often has such files beside them."""

_HEADER_WITHIN = 50
_HEADER_CHARACTERS = 1 << 20
_END = "\ue000end"
csv.field_size_limit(1 << 30)


def read_rows(path: Path) -> Iterator[TableRow]:
    """Text files are streamed."""
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES or suffix == DOCUMENT_SUFFIX:
        rows = document_rows(path) if suffix == DOCUMENT_SUFFIX else line_rows(path)
    else:
        rows = iter(_sheet_rows(path)) if suffix in SHEET_SUFFIXES else _csv_rows(path)
    first = []
    for row in rows:
        first.append(row)
        if PROBLEM_COLUMNS & row.fields.keys():
            return chain(first, rows)
    if first and first[0].fault:
        raise LookawayError(f"{path.name}, {first[0].place}: {first[0].fault}")
    raise LookawayError(
        f"{path.name} has no problems; give it a header with `image` or `question`, and rows"
    )


def _header(grid: Iterable[Sequence[object]]) -> tuple[int, int]:
    """How many columns we know in the best of the first rows, and its index."""
    best = (0, 0)
    for index, cells in enumerate(islice(grid, _HEADER_WITHIN)):
        known = set(filter(None, map(field_name, cells)))
        if known & PROBLEM_COLUMNS and len(known) > best[0]:
            best = (len(known), index)
    return best


def _csv_rows(path: Path) -> Iterator[TableRow]:
    with open_text(path) as text:
        top = text.read(_HEADER_CHARACTERS)
        separator = max(",;\t|", key=lambda s: _header(_cells(io.StringIO(top, newline=""), s))[0])
        text.seek(0)
        yield from _grid_rows(_closed_rows(text, separator, path.name), path.name, "")


def _cells(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _closed_rows(lines: Iterable[str], separator: str, file: str) -> Iterator[list[str]]:
    """A quote that is never closed swallows every later row, and so one more that we add."""
    for number, cells in enumerate(_cells(chain(lines, ["\n", _END]), separator), 1):
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise LookawayError(f"{file}, row {number}: a quote is never closed")
        yield cells


def _sheet_rows(path: Path) -> list[TableRow]:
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


def _grid_rows(grid: Iterable[Sequence[object]], file: str, sheet: str) -> Iterator[TableRow]:
    rest = iter(grid)
    top = list(islice(rest, _HEADER_WITHIN))
    known, start = _header(top)
    if not known:
        return
    header = top[start]
    names = field_names(header, file)
    repeated = list(map(field_name, header))
    for number, cells in enumerate(chain(top[start + 1 :], rest), start + 2):
        if list(map(field_name, cells)) == repeated or not any(str(cell).strip() for cell in cells):
            continue
        fields = {name: as_text(cell) for name, cell in zip(names, cells, strict=False) if name}
        fault = None
        if any(str(cell).strip() for cell in cells[len(header) :]):
            fault = "it has more cells than the header; put quotes around text with a separator"
        for name, cell in zip(names, cells, strict=False):
            if name not in (None, "id", "student") and isinstance(
                cell, datetime.date | datetime.timedelta
            ):
                fault = f"the spreadsheet turned its {name} into a date; format the column as text"
        yield TableRow(f"{sheet}row {number}", fields, fault)
