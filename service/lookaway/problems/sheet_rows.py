"""The rows of a workbook: those that are in view, on every sheet that has a header."""

from collections.abc import Iterator
from pathlib import Path

from lookaway.problems.columns import PROBLEM_COLUMNS, plain_heading
from lookaway.problems.grids import HEADER_WITHIN, Grid, GridRow, find_header
from lookaway.problems.rows import Account, TableRow
from lookaway.problems.sheets.cells import Cell
from lookaway.problems.sheets.sheet import Sheet
from lookaway.problems.sheets.workbook import read_sheets


def sheet_rows(path: Path, scratch: Path, account: Account, question: str) -> Iterator[TableRow]:
    tables: list[tuple[Sheet, list[GridRow], int]] = []
    first: dict[int, Cell] = {}
    for sheet in read_sheets(path, scratch):
        if sheet.hidden:
            account.note("Hidden sheets were left out", sheet.name)
        elif rows := sheet.filled_rows():
            has_images = any(any(cell.drawings) for _, cells in rows for cell in cells.values())
            known, start = find_header(rows, has_images or bool(question))
            found = start if known else _like(first, rows)
            if found is None:
                account.note(
                    "Sheets with no `question` or `image` column were left out", sheet.name
                )
            else:
                first = first or rows[found][1]
                tables.append((sheet, rows, found))

    asking: dict[int, str] = {}
    for sheet, rows, start in tables:
        header, label = rows[start][1], sheet.name if len(tables) > 1 else ""
        grid = Grid(header, path.name, account, label, filter(sheet.columns.is_hidden, header))
        own = {column: name for column, name in grid.names.items() if name in PROBLEM_COLUMNS}
        if not own and _like(first, [rows[start]]) is not None:
            # Under another heading, but where the first sheet has it.
            grid.names |= {
                c: asking[c] for c in (asking.keys() & header.keys()) - grid.names.keys()
            }
        asking = asking or own
        grid.note_above(rows[: start + 1])
        shown = []
        for number, cells in rows[start + 1 :]:
            if sheet.rows.is_hidden(number):
                account.note("Hidden rows were left out", grid.place(number))
            else:
                shown.append((number, cells))
        yield from grid.rows(shown, question, is_text=False)


def _like(header: dict[int, Cell], rows: list[GridRow]) -> int | None:
    """The index of the first row that is this header, but for one heading."""
    wanted = {(column, plain_heading(cell.text)) for column, cell in header.items()}
    for index, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        same = wanted & {(column, plain_heading(cell.text)) for column, cell in cells.items()}
        if len(same) >= max(1, len(wanted) - 1) and header.keys() <= cells.keys():
            return index
    return None
