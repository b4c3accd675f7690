"""Refuses new work while the batches under way still have room for their results."""

import math
import shutil
from pathlib import Path

from redis.exceptions import ResponseError

from lookaway.batches.store import Store, home_of
from lookaway.core.errors import StoreError

FREE_DISK_MIB = 256
_FOR_NEW_WORK = 7 / 8
"""Of Redis's memory. The rest is for results."""
_KEY_TO_FREE = 4
"""A key may hold this many times what it leaves free, so there is always room for another."""
_OVERDRAFT, _LEAST_OVERDRAFT_BYTES = 1 / 5, 64 << 20
"""How far results may pass `maxmemory`. The chart's Redis is killed at a third."""


class Room:
    def __init__(
        self,
        store: Store,
        folder: Path | None = None,
        private: tuple[Path, int] | None = None,
        shared: bool = False,
    ):
        """`folder` holds the contents, if Redis does not. `private` is the folder and the memory
        of a private Redis. `shared` says that there are several keys.
        """
        self._store, self._folder, self._private, self._shared = store, folder, private, shared

    async def require(self, tenant: str, content: int = 0, queued: int = 0) -> None:
        """For so many more bytes of content, and of items in the queue."""
        if self._private and _free_disk(self._private[0]) < queued:
            raise StoreError("the disk of the data directory is full; free some space")
        contents, queues = await self._store.step("usage", home_of(tenant))
        if self._folder:
            self._fit("disk", _free_disk(self._folder), contents, content)
        else:
            queues, queued = queues + contents, queued + content
        used, limit = await self._memory()
        self._fit("memory", limit * _FOR_NEW_WORK - used, queues, queued)

    async def is_overdrawn(self) -> bool:
        """Whether more results could get Redis killed."""
        used, limit = await self._memory()
        return not self._private and used > limit + max(limit * _OVERDRAFT, _LEAST_OVERDRAFT_BYTES)

    def _fit(self, medium: str, free: float, held: int, size: int) -> None:
        if size > free:
            raise StoreError(f"the {medium} for batches is full; wait, or delete files and batches")
        if self._shared and held + size > _KEY_TO_FREE * (free - size):
            raise StoreError(
                f"this key's share of the {medium} for batches is full; wait, or delete files "
                "and batches"
            )

    async def _memory(self) -> tuple[int, float]:
        """What Redis uses, and what it may."""
        async with self._store.connected() as redis:
            try:
                info = await redis.info("memory")
            except ResponseError:  # A hosted Redis may keep it to itself.
                return 0, math.inf
        unset = self._private[1] if self._private else info.get("total_system_memory", 0) // 2
        return info["used_memory"], info.get("maxmemory") or unset or math.inf


def _free_disk(folder: Path) -> int:
    try:
        return shutil.disk_usage(folder).free - (FREE_DISK_MIB << 20)
    except OSError as error:
        raise StoreError(
            f"the folder for batches is unusable ({error.strerror}); restore it"
        ) from None
