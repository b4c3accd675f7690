"""Shares the threads and the connections that files and batches take between the keys."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lookaway.core.errors import QueueFull
from lookaway.system.fair_threads import FairThreads

MAX_TRANSFERS = 64


class Turns:
    def __init__(self) -> None:
        self.in_thread = FairThreads(4, "batches").run
        self._transfers = Counter[str]()

    @contextmanager
    def transfer(self, tenant: str) -> Iterator[None]:
        """An upload, a download or a batch's creation."""
        if self._transfers[tenant] >= MAX_TRANSFERS:
            raise QueueFull(
                f"this key has {MAX_TRANSFERS} uploads, downloads and new batches under way; "
                "wait for one"
            )
        self._transfers[tenant] += 1
        try:
            yield
        finally:
            self._transfers[tenant] -= 1
