"""Puts the store, the queue and the worker together for one service."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from lookaway.batches.files import Files
from lookaway.batches.ingest import Lines, lines_of
from lookaway.batches.private_redis import PrivateRedis
from lookaway.batches.queue import BatchQueue, Lease
from lookaway.batches.records import Order, Records
from lookaway.batches.store import Store
from lookaway.batches.worker import Worker
from lookaway.completion.service import ChatService
from lookaway.core.errors import LookawayError, StoreError
from lookaway.core.json_type import Json
from lookaway.grading.grader import Grader
from lookaway.protocol.chat import CHAT, ChatRequest
from lookaway.protocol.parsing import parse
from lookaway.tutor.schema import BatchItem
from lookaway.tutor.tutor import Tutor

_MOST_ITEMS_A_REPLICA = 512


class Batches:
    def __init__(self, service: ChatService, data_dir: Path):
        self._service, settings = service, service.settings
        self._private = None if settings.redis_url else PrivateRedis(data_dir)
        self._store = Store(self._private.url if self._private else str(settings.redis_url))
        self._queue = BatchQueue(self._store)
        self.files = Files(self._store)
        self.records = Records(self._queue, settings, service.model.name)
        # A grader of its own, so that a teacher's single request waits for no batch.
        self._tutor = Tutor(service.model.profile, Grader(1))
        metrics = service.metrics
        self._worker = worker = Worker(
            self._queue,
            self._answer,
            self._concurrency,
            settings.lease_seconds,
            lambda outcome: metrics.batch_items.labels(outcome).inc(),
        )
        running = metrics.gauge("batch_running_items", "Batch items that this service has claimed.")
        running.set_function(lambda: len(worker.running))
        self._store_up = metrics.gauge("store_up", "Whether Redis answers.")

    async def run(self) -> None:
        """Until cancelled. Redis stops last, so that the worker can give its items back."""
        redis = self._private and asyncio.create_task(self._private.run(self._store.redis))
        try:
            async with asyncio.TaskGroup() as loops:
                loops.create_task(self._worker.run())
                loops.create_task(self._close_overdue_batches())
        finally:
            if redis:
                redis.cancel()
                await asyncio.wait([redis])

    async def require_room(self, size: int) -> None:
        if self._private:
            await self._private.require_room(self._store, size)

    async def create(
        self, tenant: str, order: Order, lines: Lines | None = None, size: int = 0
    ) -> Json:
        """From `lines` of this `size`, or else from the order's file."""
        if repeat := await self.records.repeat_of(tenant, order):
            return repeat
        if lines is None:
            file = await self.files.retrieve(tenant, str(order.input_file_id))
            content, size = self.files.content(tenant, file["id"]), file["bytes"]
            lines = lines_of(content, self._service.settings.max_body_bytes)
        await self.require_room(size)
        batch = await self.records.create(tenant, order, lines)
        self._worker.wake()
        return batch

    def _concurrency(self) -> int:
        service = self._service
        engines, settings = service.engines, service.settings
        if service.draining or not engines.replicas:
            return 0
        if (setting := settings.batch_concurrency) is not None:
            return setting
        assert engines.capacity
        # A few wait in the engine, so that it is never idle while an item is fetched.
        each = min(engines.capacity.running_requests * 9 // 8 + 1, _MOST_ITEMS_A_REPLICA)
        return math.ceil(each * engines.replicas / settings.gateways)

    async def _answer(self, lease: Lease, body: bytes, on_sent: Callable[[], None]) -> Json:
        service, lane = self._service, self._service.batch
        with lane.limiter.admit() as reservation:
            complete = partial(
                service.complete,
                tenant=lease.tenant,
                lane=lane,
                reservation=reservation,
                on_sent=on_sent,
            )
            if lease.item.endpoint != CHAT:
                item = parse(BatchItem, body)
                return await self._tutor.answer(item.task, item, complete)
            request = parse(ChatRequest, body)
            if request.stream:
                raise LookawayError(
                    "stream: a batch's replies are not streamed; remove it", "stream"
                )
            return await complete(request)

    async def _close_overdue_batches(self) -> None:
        while True:
            up = False
            with suppress(StoreError):
                await self._queue.close_overdue()
                up = True
            self._store_up.set(up)
            await asyncio.sleep(1)
