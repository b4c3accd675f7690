"""Claims items, runs them, and holds their leases until their results are stored."""

import asyncio
import logging
import secrets
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial

from lookaway.batches.items import Result, failure, refusal, success
from lookaway.batches.queue import BatchQueue, Lease
from lookaway.batches.roster import Offer
from lookaway.core.errors import EngineError, LookawayError, QueueFull, StoreError
from lookaway.core.json_type import Json

logger = logging.getLogger(__name__)

_MOST_AT_ONCE = (sys.maxsize, 8, 1, 1)
"""How many items run at once during an item's first attempt, its second, and so on.

A crash fails all that ran. Only an item that then fails twice on its own is given up.
"""
_POLL_SECONDS = 0.2
_PREPARING, _PREPARING_A_KEY = 12, 4
"""Items whose images are in memory before the engine has them."""
_SETTLE_SECONDS = 1.0
"""By then a dead engine is known to be dead. It doubles, for one that dies slowly."""

Run = Callable[[Lease, bytearray, Callable[[], None]], Awaitable[Json]]
"""Answers an item's body. It calls the last argument once the engine has the request."""


class Worker:
    def __init__(
        self,
        queue: BatchQueue,
        run: Run,
        concurrency: Callable[[], int],
        lease_seconds: float,
        count: Callable[[str], None],
        offer: Callable[[], Offer],
        engine_survived: Callable[[], bool],
    ):
        """`concurrency` says how many items may run now: none while the engine is down.

        `offer` says which. `engine_survived` is asked a moment after the engine failed an item.
        """
        self._queue, self._run, self._concurrency, self._count = queue, run, concurrency, count
        self._lease_seconds, self._offer = lease_seconds, offer
        self._engine_survived = engine_survived
        self._name = secrets.token_hex(8)
        self.running: dict[Lease, asyncio.Task[None]] = {}
        self._storing: set[Lease] = set()
        self._next: Lease | None = None
        self._preparing = asyncio.Semaphore(_PREPARING)
        self._preparing_for = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_PREPARING_A_KEY)
        )
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        """Until cancelled. Then its items go back to the queue."""
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._renew_leases())
                loops.create_task(self._claim_items())
        finally:
            leases, tasks = self._leases(), list(self.running.values())
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with suppress(StoreError):
                await self._queue.give_back(self._name, leases, tried=False)

    async def _claim_items(self) -> None:
        while True:
            self._changed.clear()
            with suppress(StoreError):
                if not self._next and self._has_room():
                    running = Counter(lease.tenant for lease in self.running)
                    self._next = await self._queue.claim(
                        self._name, self._lease_seconds, self._offer(), running
                    )
            if self._next and not self._concurrency():
                # The engine may come back with other weights.
                with suppress(StoreError):
                    await self._queue.give_back(self._name, [self._next], tried=False)
                    self._next = None
            if (lease := self._next) and self._has_room(lease):
                self.running[lease], self._next = asyncio.create_task(self._work_on(lease)), None
                self.running[lease].add_done_callback(partial(self._forget, lease))
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._changed.wait()

    def _forget(self, lease: Lease, task: asyncio.Task[None]) -> None:
        del self.running[lease]
        self._storing.discard(lease)
        self.wake()

    def _has_room(self, *joining: Lease) -> bool:
        attempt = max((lease.attempt for lease in (*self.running, *joining)), default=1)
        return len(self.running) < min(
            self._concurrency(), _MOST_AT_ONCE[min(attempt, len(_MOST_AT_ONCE)) - 1]
        )

    def _leases(self) -> list[Lease]:
        return [*self.running, *filter(None, [self._next])]

    async def _renew_leases(self) -> None:
        while True:
            await asyncio.sleep(min(self._lease_seconds / 4, 1))
            with suppress(StoreError):
                leases = self._leases()
                for lost in await self._queue.renew(self._name, leases) if leases else ():
                    if lost is self._next:
                        self._next = None
                    # Storing its own result also ends a lease, and that item must still be counted.
                    elif lost in self.running and lost not in self._storing:
                        self.running[lost].cancel()

    async def _work_on(self, lease: Lease) -> None:
        outcome, result = await self._attempt(lease)
        self._storing.add(lease)
        while True:  # An answer is worth keeping until Redis is back.
            with suppress(StoreError):
                if result is None:
                    await self._queue.give_back(self._name, [lease], tried=outcome == "retried")
                    self._count(outcome)
                elif await self._queue.finish(lease.batch_key, [(lease.entry, result)]):
                    self._count(outcome)
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _attempt(self, lease: Lease) -> tuple[str, Result | None]:
        """Only a crash makes an item a suspect, for which the items of all keys slow down."""
        item, tries = lease.item, len(_MOST_AT_ONCE)
        cause = "the engine or the worker stopped"
        for number in range(tries if lease.attempt <= tries else 0):
            try:
                reply = await self._answer(lease)
                return ("completed", success(item, reply)) if reply else ("put_back", None)
            except (StoreError, QueueFull):
                await asyncio.sleep(1)
                return "put_back", None
            except EngineError:
                await asyncio.sleep(_SETTLE_SECONDS * 2**number)
                if not self._engine_survived():
                    return "retried", None
                cause = "the engine failed on it"
            except LookawayError as error:
                return "failed", refusal(item, error)
            except Exception as error:
                # The message could quote a student's work.
                logger.error("A batch item raised %s.", type(error).__name__)
                cause = "the gateway failed on it"
        message = f"this item was tried {tries} times, and {cause} each time"
        return "failed", failure(item, "too_many_attempts", message)

    async def _answer(self, lease: Lease) -> Json | None:
        """None if it cannot be tried now."""
        offer = self._offer()
        with ExitStack() as prepared:
            for places in (self._preparing_for[lease.tenant], self._preparing):
                await places.acquire()
                prepared.callback(places.release)
            if not self._concurrency() or self._offer() != offer:
                return None
            if (body := await self._queue.body_of(lease)) is None:
                return None
            return await self._run(lease, body, prepared.close)
