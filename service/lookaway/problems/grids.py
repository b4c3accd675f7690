"""Finds the header of a sheet or a CSV file, and reads the rows under it."""

from collections.abc import Iterable, Iterator
from itertools import islice

from lookaway.problems.cell_values import add_drawings, fill_row
from lookaway.problems.columns import (
    NAME_COLUMNS,
    PROBLEM_COLUMNS,
    WORK_COLUMNS,
    field_name,
    read_header,
)
from lookaway.problems.rows import Account, TableRow
from lookaway.problems.sheets.cells import BLANK, Cell

HEADER_WITHIN = 50
GridRow = tuple[int, dict[int, Cell]]
"""Its number and its cells, both counted from 0."""
_MARKED = {"key", "answer", *WORK_COLUMNS}
_STRAY_DRAWINGS = "Drawings outside the table were left out"


def find_header(rows: Iterable[GridRow], is_asked: bool = False) -> tuple[int, int]:
    """How many columns we know in the best of the first rows, and its index.

    `is_asked` says that the question is given by a flag, or may be pasted in.
    """
    best = (False, 0, 0)
    for index, (_, cells) in enumerate(islice(rows, HEADER_WITHIN)):
        known = {name for cell in cells.values() if (name := field_name(cell.text))}
        has_problem = bool(known & PROBLEM_COLUMNS)
        marks = known & WORK_COLUMNS and known & {"key", *NAME_COLUMNS}
        asks = known & _MARKED and ("task" in known or is_asked)
        if (has_problem or marks or asks) and (len(known), has_problem) > (best[1], best[0]):
            best = (has_problem, len(known), index)
    return best[1:]


class Grid:
    """A table with its header. `sheet` is named if several are read."""

    def __init__(
        self,
        header: dict[int, Cell],
        file: str,
        account: Account,
        sheet: str = "",
        hidden: Iterable[int] = (),
    ):
        self._account, self._sheet, hidden = account, sheet, set(hidden)
        self._headings = {column: cell.text.strip() for column, cell in sorted(header.items())}
        self._width = max(column + cell.span for column, cell in header.items())
        # A hidden column is used only where no visible one has its place.
        visible = {field_name(text) for c, text in self._headings.items() if c not in hidden}
        used = {
            column: text
            for column, text in self._headings.items()
            if column not in hidden or field_name(text) not in visible - {None, "accept"}
        }
        names, self._layout = read_header(tuple(used.values()), file)
        if not PROBLEM_COLUMNS & set(names) and "task" in names:
            names = tuple("question" if name == "task" else name for name in names)
        self.names = {column: name for column, name in zip(used, names, strict=True) if name}
        for column in sorted(hidden & self.names.keys()):
            account.note("Hidden columns were used", f"{sheet} {self._headings[column]}".strip())
        self._unused: dict[int, str] = {}

    def place(self, number: int) -> str:
        return f"{self._sheet} row {number + 1}".strip()

    def note_above(self, rows: Iterable[GridRow]) -> None:
        """Those before the first problem, with the header last."""
        rows = list(rows)
        for number, cells in rows:
            if any(cell.drawings for cell in cells.values()):
                self._account.note(_STRAY_DRAWINGS, self.place(number))
        for number, cells in rows[:-1]:
            if sum(bool(cell.text.strip()) for cell in cells.values()) > 1:
                self._account.note("Rows above the header were left out", self.place(number))

    def rows(self, rows: Iterable[GridRow], question: str, is_text: bool) -> Iterator[TableRow]:
        """`question` is for the rows that have none."""
        self._unused = {
            c: text for c, text in self._headings.items() if text and c not in self.names
        }
        uses = [(self._headings[column], name) for column, name in self.names.items()]
        self._account.columns(self._sheet, [*uses, *((t, None) for t in self._unused.values())])
        for number, cells in rows:
            filled = {c: cell for c, cell in cells.items() if _is_filled(cell)}
            if cause := self._why_left_out(filled, cells):
                self._account.note(cause, self.place(number))
            elif filled and not self._repeats_header(cells):
                yield self._row(self.place(number), cells, filled, question, is_text)

    def _row(
        self,
        place: str,
        cells: dict[int, Cell],
        filled: dict[int, Cell],
        question: str,
        is_text: bool,
    ) -> TableRow:
        row = TableRow(place, {}, layout=self._layout)
        for column, cell in sorted(filled.items()):
            is_outside = column >= self._width
            if is_text and is_outside:
                row.fault = (
                    "it has more cells than the header; put quotes around text with a separator"
                )
            elif cell.text.strip() and column not in self.names and column not in self._unused:
                self._unused[column] = f"column {column + 1} (no heading)"
                self._account.columns(self._sheet, [(self._unused[column], None)])
            if is_outside and None in cell.drawings:
                self._account.note(_STRAY_DRAWINGS, place)
            drawings = tuple(filter(None, cell.drawings)) if is_outside else cell.drawings
            add_drawings(row, self.names.get(column), drawings)
            if _MARKED & self._covered(column, cell):
                row.fault = "its key or work is merged with the cell before it; unmerge them"
        row.unused = tuple(self._unused.values())
        fill_row(row, [(name, cells.get(c, BLANK)) for c, name in self.names.items()], question)
        return row

    def _covered(self, column: int, cell: Cell) -> set[str]:
        if cell.span == 1:
            return set()
        return {name for c, name in self.names.items() if column < c < column + cell.span}

    def _why_left_out(self, filled: dict[int, Cell], cells: dict[int, Cell]) -> str | None:
        if any(cell.struck for cell in cells.values()) and not filled:
            return "Struck-through rows were left out"
        if len(filled) == 1:
            [(column, cell)] = filled.items()
            if not cell.drawings and _MARKED & self._covered(column, cell):
                return "Headings across the table were left out"
        return None

    def _repeats_header(self, cells: dict[int, Cell]) -> bool:
        return all(
            cells.get(column, BLANK).text.strip().lower() == self._headings[column].lower()
            for column in self.names
        )


def _is_filled(cell: Cell) -> bool:
    return bool(cell.text.strip() or cell.fault or cell.drawings)
