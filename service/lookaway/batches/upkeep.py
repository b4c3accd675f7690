"""What a service does for its store each second, whether or not it runs items."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from lookaway.batches.queue import BatchQueue
from lookaway.batches.roster import Roster
from lookaway.batches.store import PREFIX
from lookaway.core.errors import StoreError

logger = logging.getLogger(__name__)

_RARE_SECONDS = 3600


class Upkeep:
    def __init__(
        self,
        queue: BatchQueue,
        roster: Roster,
        retention_seconds: int,
        note_up: Callable[[bool], None],
    ):
        self._queue, self._roster, self._note_up = queue, roster, note_up
        self._retention_seconds = retention_seconds

    async def run(self) -> None:
        """Until cancelled. Closing a large batch takes a while, and must not delay the reports."""
        async with asyncio.TaskGroup() as loops:
            loops.create_task(self._report())
            loops.create_task(self._clear_up())

    async def _report(self) -> None:
        while True:
            up = False
            with suppress(StoreError):
                await self._roster.refresh()
                self._roster.overdrawn = await self._queue.contents.room.is_overdrawn()
                up = True
            self._note_up(up)
            await asyncio.sleep(1)

    async def _clear_up(self) -> None:
        queue, next_rare = self._queue, 0.0
        while True:
            await asyncio.sleep(1)
            with suppress(StoreError):
                await queue.close_overdue()
                await queue.contents.sweep()
                if time.monotonic() >= next_rare:
                    await self._tell_of_removed_keys()
                    next_rare = time.monotonic() + _RARE_SECONDS
                    await queue.contents.remove_strays(self._retention_seconds)

    async def _tell_of_removed_keys(self) -> None:
        store, roster = self._queue.store, self._roster
        await roster.refresh()
        known = {tenant for offer in (roster.own, *roster.offers) for tenant in offer.tenants}
        async with store.connected() as redis:
            keys = await redis.zrange(f"{PREFIX}:deadlines", 0, -1)
        if count := sum(key.decode().split(":")[1] not in known for key in keys):
            logger.warning(
                "Batches that wait because their API key is not in use: %d. "
                "`lookaway batches` lists, moves and deletes them.",
                count,
            )
