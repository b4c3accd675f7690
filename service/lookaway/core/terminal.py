"""What a command shows on the terminal. In a pipe there is no progress, and tables are plain."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_NAMED_FAULTS = 10
_UNLIMITED_WIDTH = 10_000


def tell(line: str) -> None:
    print(line, file=sys.stderr)


def tell_faults(faults: Sequence[tuple[str, str]], listed_in: str) -> None:
    """The first few, each by its place."""
    for place, cause in faults[:_NAMED_FAULTS]:
        tell(f"{place}: {cause}")
    if len(faults) > _NAMED_FAULTS:
        tell(f"{listed_in} lists all {len(faults):,}.")


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell("Stopped. Run the same command to continue.")
        raise


class Progress:
    """One line on standard error: a spinner, or a bar if the `total` of steps is known."""

    def __init__(self, stage: str, total: int | None = None, done: int = 0):
        columns: list[progress.ProgressColumn] = [
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
        ]
        if total is None:
            columns.append(progress.TimeElapsedColumn())
        else:
            columns += [
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
            ]
        self._shown = sys.stderr.isatty()
        self._display = progress.Progress(
            *columns,
            console=Console(stderr=True),
            refresh_per_second=4,
            speed_estimate_period=600,  # Answers end minutes apart.
            transient=True,
            redirect_stdout=False,  # It may be a pipe, and must not end up on standard error.
        )
        self._task = self._display.add_task(stage, total=total, completed=done)

    def __enter__(self) -> Self:
        if self._shown:
            self._display.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def update(self, stage: str | None = None, done: int | None = None) -> None:
        self._display.update(self._task, description=stage, completed=done)

    def advance(self) -> None:
        self._display.advance(self._task)

    def finish(self) -> None:
        if self._shown:
            self._shown = False
            self._display.stop()


def print_table(cells: Sequence[Sequence[str]]) -> None:
    """The first row is the header. Cells are text, in which brackets mean nothing to Rich."""
    on_terminal, (header, *rows) = sys.stdout.isatty(), cells
    table = Table(
        *(Column(Text(name), overflow="fold") for name in header),
        box=box.SIMPLE_HEAD if on_terminal else None,
        pad_edge=False,
        show_edge=False,
    )
    for row in rows:
        table.add_row(*map(Text, row))
    width = None if on_terminal else _UNLIMITED_WIDTH
    Console(force_terminal=on_terminal, width=width).print(table)
