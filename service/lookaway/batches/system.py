"""Puts the store, the queue and the worker together for one service."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from lookaway.batches.files import Files
from lookaway.batches.fingerprint import fingerprint_of
from lookaway.batches.ingest import Lines, lines_of
from lookaway.batches.queue import BatchQueue, Lease
from lookaway.batches.records import Order, Records
from lookaway.batches.roster import Offer, Roster
from lookaway.batches.storage import Storage
from lookaway.batches.upkeep import Upkeep
from lookaway.batches.worker import Worker
from lookaway.completion.service import ChatService
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.grading.grader import Grader
from lookaway.grading.schema import load_units_for
from lookaway.protocol.access import tenant_of
from lookaway.protocol.chat import CHAT, ChatRequest
from lookaway.tutor.schema import BatchItem
from lookaway.tutor.tutor import Tutor

_MOST_ITEMS_A_REPLICA = 512
_CREATING_A_KEY = 2
"""Each holds a few copies of its longest line."""


class Batches:
    def __init__(self, service: ChatService, data_dir: Path):
        self._service, settings = service, service.settings
        storage = Storage(settings, data_dir)
        self._private, self._store, self.contents = storage.private, storage.store, storage.contents
        self._queue = BatchQueue(self._store, self.contents)
        model = service.model
        self._fingerprint = partial(fingerprint_of, model.name, model.fetch(weights=False))
        tenants = tuple(sorted(map(tenant_of, settings.api_keys))) or ("",)
        offer = Offer(model.name, self._fingerprint(), tenants, settings.batch_concurrency != 0)
        self._roster = Roster(self._store, offer, alone=bool(self._private))
        self._engine_was_down = False
        self.files = Files(self.contents)
        self.records = Records(self._queue, settings, model.name, self._roster.waiting)
        self._creating = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_CREATING_A_KEY)
        )
        # A grader of its own, so that a teacher's single request waits for no batch.
        self._tutor = Tutor(service.model.profile, Grader(1))
        metrics = service.metrics
        self._worker = worker = Worker(
            self._queue,
            self._answer,
            self._concurrency,
            settings.lease_seconds,
            lambda outcome: metrics.batch_items.labels(outcome).inc(),
            lambda: self._roster.own,
            # On Ray, a replica that is left hides the death of another.
            lambda: not settings.on_ray and self._concurrency() > 0,
        )
        running = metrics.gauge("batch_running_items", "Batch items that this service has claimed.")
        running.set_function(lambda: len(worker.running))
        store_up = metrics.gauge("store_up", "Whether Redis answers.")
        self._upkeep = Upkeep(self._queue, self._roster, settings.retention_seconds, store_up.set)

    async def run(self) -> None:
        """Until cancelled. Redis stops last, so that the worker can give its items back."""
        redis = self._private and asyncio.create_task(self._private.run(self._store.redis))
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._worker.run())
                loops.create_task(self._upkeep.run())
                loops.create_task(self._follow_weights())
        finally:
            if redis:
                redis.cancel()
                await asyncio.wait([redis])

    async def create(self, tenant: str, order: Order, lines: Lines | None = None) -> Json:
        """From `lines`, or else from the order's file."""
        async with self._creating[tenant]:
            if repeat := await self.records.repeat_of(tenant, order):
                return repeat
            content = None
            if lines is None:
                file = await self.files.record(tenant, str(order.input_file_id))
                longest, content = self._service.settings.max_body_bytes, file.get("content")
                lines = lines_of(self.files.content(tenant, file), longest)
            await self.contents.room.require(tenant)
            fingerprint = self._roster.own.fingerprint
            batch = await self.records.create(tenant, order, lines, content, fingerprint)
        self._worker.wake()
        return batch

    def _concurrency(self) -> int:
        service = self._service
        engines, settings = service.engines, service.settings
        if service.draining or not engines.replicas or self._engine_was_down:
            return 0
        if self._roster.overdrawn:
            return 0
        if (setting := settings.batch_concurrency) is not None:
            return setting
        assert engines.capacity
        # A few wait in the engine, so that it is never idle while an item is fetched.
        each = min(engines.capacity.running_requests * 9 // 8 + 1, _MOST_ITEMS_A_REPLICA)
        return math.ceil(each * engines.replicas / settings.gateways)

    async def _answer(self, lease: Lease, body: bytearray, on_sent: Callable[[], None]) -> Json:
        service, lane = self._service, self._service.batch
        asked: ChatRequest | BatchItem
        if lease.item.endpoint == CHAT:
            asked = await service.parse(ChatRequest, body, lease.tenant)
        else:
            await load_units_for(body)
            asked = await service.parse(BatchItem, body, lease.tenant)
        body.clear()

        def sent() -> None:
            if isinstance(asked, BatchItem):  # From here on, only their number matters.
                asked.image = [""] * len(asked.image)
                asked.work_image = [""] * len(asked.work_image)
            on_sent()

        with lane.limiter.admit(lease.tenant) as reservation:
            complete = partial(
                service.complete,
                tenant=lease.tenant,
                lane=lane,
                reservation=reservation,
                on_sent=sent,
            )
            if isinstance(asked, BatchItem):
                return await self._tutor.for_tenant(lease.tenant).answer(
                    asked.task, asked, complete
                )
            if asked.stream:
                raise LookawayError(
                    "stream: a batch's replies are not streamed; remove it", "stream"
                )
            return await complete(asked)

    async def _follow_weights(self) -> None:
        """An engine that restarts reads the model's folder again, and finds what is there now."""
        engines, roster = self._service.engines, self._roster
        while True:
            if not engines.replicas:
                self._engine_was_down = True
            elif self._engine_was_down:
                with suppress(OSError):
                    fingerprint = await asyncio.to_thread(self._fingerprint)
                    roster.own = replace(roster.own, fingerprint=fingerprint)
                self._engine_was_down = False
            await asyncio.sleep(0.1)
