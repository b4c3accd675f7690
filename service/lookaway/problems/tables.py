"""The rows of a CSV, spreadsheet or JSON file, under the names that Lookaway knows."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from lookaway.core.errors import LookawayError
from lookaway.problems.columns import PROBLEM_COLUMNS, WORK_COLUMNS
from lookaway.problems.grids import HEADER_WITHIN, Grid, GridRow, find_header
from lookaway.problems.json_rows import document_rows, line_rows
from lookaway.problems.rows import Account, TableRow
from lookaway.problems.sheets.cells import Cell
from lookaway.problems.text import open_text

TEXT_SUFFIXES = (".csv", ".tsv")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = (*TEXT_SUFFIXES, *SHEET_SUFFIXES, *JSON_SUFFIXES)
DOCUMENT_SUFFIX = ".json"
"""A table only when it is named, since a folder of photos often has such files beside them."""

_HEADER_CHARACTERS = 1 << 20
_END = "\ue000end"
csv.field_size_limit(1 << 30)


def read_rows(path: Path, scratch: Path, account: Account, question: str) -> Iterator[TableRow]:
    """Text files are streamed. `question` is for the rows that have none."""
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES or suffix == DOCUMENT_SUFFIX:
        rows = (document_rows if suffix == DOCUMENT_SUFFIX else line_rows)(path, account)
    elif suffix in SHEET_SUFFIXES:
        # Its libraries are slow to load, which no other input should pay for.
        from lookaway.problems.sheet_rows import sheet_rows

        rows = sheet_rows(path, scratch, account, question)
    else:
        rows = _csv_rows(path, account, question)
    first, wanted = [], PROBLEM_COLUMNS | ({"key", "answer", *WORK_COLUMNS} if question else set())
    for row in rows:
        first.append(row)
        if row.pasted or row.layout.image or row.fields.keys() & wanted:
            return chain(first, rows)
    if first and first[0].fault:
        raise LookawayError(f"{path.name}, {first[0].place}: {first[0].fault}")
    cause = f"{path.name} has no problems; give it a header with `image` or `question`, and rows"
    raise LookawayError(". ".join([cause, *(each[:-1] for each in account.sentences())]))


def _csv_rows(path: Path, account: Account, question: str) -> Iterator[TableRow]:
    with open_text(path) as text:
        sample = text.read(_HEADER_CHARACTERS)
        headers = {
            sign: find_header(
                _numbered(_cells(io.StringIO(sample, newline=""), sign)), bool(question)
            )
            for sign in ",;\t|"
        }
        separator = max(headers, key=lambda sign: headers[sign][0])
        text.seek(0)
        rows = _numbered(_closed_rows(text, separator, path.name))
        top = list(islice(rows, HEADER_WITHIN))
        known, start = find_header(top, bool(question))
        if known:
            grid = Grid(top[start][1], path.name, account)
            grid.note_above(top[: start + 1])
            yield from grid.rows(chain(top[start + 1 :], rows), question, is_text=True)


def _numbered(rows: Iterable[list[str]]) -> Iterator[GridRow]:
    return enumerate(dict(enumerate(map(Cell, cells))) for cells in rows)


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
