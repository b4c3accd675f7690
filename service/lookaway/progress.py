"""Shows on standard error what a wait is for, and that it goes on."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

_CLEAR_LINE = "\r\x1b[K"
_NAMED_FAULTS = 10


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
        tell("Stopped. Run the same command to go on.")
        raise


class Progress:
    """One line that updates on a terminal; elsewhere, a line for each stage and every 5 s."""

    def __init__(self, stage: str):
        self._stage = stage
        self._started = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> Self:
        self._show()
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def advance(self, stage: str) -> None:
        self._stage = stage
        self._show()

    def finish(self) -> None:
        if self._done.is_set():
            return
        self._done.set()
        self._ticker.join()
        if self._terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def _tick(self) -> None:
        while not self._done.wait(0.5 if self._terminal else 5):
            self._show()

    def _show(self) -> None:
        line = f"{self._stage}... {time.monotonic() - self._started:.0f} s"
        print(_CLEAR_LINE + line if self._terminal else line + "\n", end="", file=sys.stderr)
        sys.stderr.flush()
