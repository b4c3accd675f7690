"""One sheet, whatever its file's format: its filled cells, and what is merged or hidden."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from pathlib import Path

from lookaway.core.errors import LookawayError
from lookaway.problems.sheets.cells import BLANK, Cell

MAX_CELLS = 2_000_000
_FARTHEST_DRAWING = 20_000


class Axis:
    """The sizes of a sheet's rows or columns, in points, and which of them are hidden."""

    def __init__(self, usual_size: float):
        self.usual_size = usual_size
        self._firsts: list[int] = []
        self._runs: list[tuple[int, float | None, bool]] = []

    def describe(self, first: int, last: int, size: float | None, hidden: bool) -> None:
        """In rising order."""
        if size is not None or hidden:
            self._firsts.append(first)
            self._runs.append((last, size, hidden or size == 0))

    def is_hidden(self, index: int) -> bool:
        return self._run(index)[1]

    def holding(self, index: int | None, offset: float, extent: float) -> int:
        """Where a drawing belongs that starts `offset` into `index`, or into the sheet."""
        if index is None:
            for index in range(_FARTHEST_DRAWING):
                if offset < (size := 0 if self.is_hidden(index) else self._run(index)[0]):
                    break
                offset -= size
        assert index is not None
        size, hidden = self._run(index)
        # An image that was placed by hand often starts just before its cell.
        is_early = 0.75 * size <= offset <= size < offset + extent / 2
        return index + (is_early and not hidden)

    def _run(self, index: int) -> tuple[float, bool]:
        place = bisect_right(self._firsts, index) - 1
        if place < 0 or index > self._runs[place][0]:
            return self.usual_size, False
        _, size, hidden = self._runs[place]
        return size or self.usual_size, hidden


@dataclass
class CellBudget:
    """Repeated and merged cells count too, since a small file can hold any number of them."""

    file: str
    spent: int = 0

    def spend(self, cells: int, ahead: int = 0) -> None:
        """`ahead` will be spent next, and is refused at once if it cannot be."""
        self.spent += cells
        if self.spent + ahead > MAX_CELLS:
            raise LookawayError(f"{self.file} has over {MAX_CELLS:,} cells; save it as CSV")


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    name: str
    budget: CellBudget
    hidden: bool = False
    cells: dict[int, dict[int, Cell]] = field(default_factory=dict)
    rows: Axis = field(default_factory=lambda: Axis(15))
    columns: Axis = field(default_factory=lambda: Axis(48))
    merges: list[tuple[range, range]] = field(default_factory=list)

    def put(self, row: int, column: int, cell: Cell) -> None:
        if cell != BLANK:
            self.budget.spend(1)
            self.cells.setdefault(row, {})[column] = cell

    def draw(self, row: int, column: int, image: Path | None) -> None:
        cell = self.cells.get(row, {}).get(column, BLANK)
        self.put(row, column, cell._replace(drawings=(*cell.drawings, image)))

    def filled_rows(self) -> list[tuple[int, dict[int, Cell]]]:
        """A cell that is merged over several rows belongs to each that has cells of its own."""
        numbers = sorted(self.cells.keys() | {rows.start for rows, _ in self.merges})
        grid = {number: dict(self.cells.get(number, {})) for number in numbers}
        merged = []
        for rows, columns in self.merges:
            within = numbers[bisect_left(numbers, rows.start) : bisect_left(numbers, rows.stop)]
            self.budget.spend(len(within))
            first = grid[rows.start].get(columns.start, BLANK)
            covered = [grid[n].pop(c) for n in within for c in list(grid[n]) if c in columns]
            drawings = tuple(drawing for cell in covered for drawing in cell.drawings)
            if first != BLANK or drawings:
                cell = first._replace(drawings=drawings, span=len(columns))
                merged.append((within, columns.start, cell))
        for within, column, cell in merged:
            grid[within[0]][column] = cell
        for within, column, cell in merged:
            for number in within[1:]:
                if grid[number]:
                    grid[number][column] = cell
        return [(number, cells) for number, cells in grid.items() if cells]
