"""Creates batches, and shows them in OpenAI's shape."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from lookaway.batches.ingest import Intake, Lines, Staged
from lookaway.batches.items import SAVINGS, TUTOR
from lookaway.batches.queue import BatchQueue
from lookaway.batches.store import PREFIX, Record, key_of, new_id
from lookaway.core.errors import Conflict, LookawayError, NotFound, QueueFull, StoreError
from lookaway.core.json_type import Json
from lookaway.core.settings import Settings

MAX_UNFINISHED_BATCHES = 1000
_TIMES = (
    "created",
    "in_progress",
    "expires",
    "completed",
    "failed",
    "expired",
    "cancelling",
    "cancelled",
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
WINDOW_PATTERN = r"^[1-9]\d{0,6}[smhd]$"


@dataclass(frozen=True)
class Order:
    """What a client asks of a new batch."""

    endpoint: str
    input_file_id: str | None
    completion_window: str | None
    metadata: dict[str, str] | None
    idempotency_key: str | None
    fingerprint: str
    """Of the request's body."""
    output_seconds: int | None = None


class Records:
    def __init__(
        self,
        queue: BatchQueue,
        settings: Settings,
        model: str,
        waiting: Callable[[str, Record], Json | None],
    ):
        self._queue, self._store, self._settings, self._model = queue, queue.store, settings, model
        self._waiting = waiting

    async def repeat_of(self, tenant: str, order: Order) -> Json | None:
        """The batch that an earlier request with this idempotency key made."""
        if token := _token(tenant, order):
            async with self._store.connected() as redis:
                earlier = await redis.get(token)
            with suppress(NotFound):
                return earlier and await self._same_as(tenant, earlier, order)
        return None

    async def create(
        self,
        tenant: str,
        order: Order,
        lines: Lines,
        content: str | None,
        model_fingerprint: str,
    ) -> Json:
        """`content` is the upload that has the `lines`. Once this returns, all is on disk."""
        retention = self._settings.retention_seconds
        window = order.completion_window or f"{retention // 2 or 1}s"
        if (seconds := int(window[:-1]) * _UNITS[window[-1]]) > retention:
            message = f"completion_window: batches are kept for {retention} s; give at most that"
            raise LookawayError(message, "completion_window")
        async with self._store.connected() as redis:
            if await redis.llen(f"{PREFIX}:{tenant}:active") >= MAX_UNFINISHED_BATCHES:
                raise QueueFull(f"{MAX_UNFINISHED_BATCHES} batches are unfinished; wait for one")

        key, contents = key_of(tenant, batch_id := new_id("batch_")), self._queue.contents
        async with AsyncExitStack() as held:
            copy = None
            if content:
                await held.enter_async_context(contents.holding(content))
            else:
                copy = await held.enter_async_context(contents.writing(tenant))
                content = copy.name
            intake = Intake(self._queue, tenant, key, order.endpoint, copy)
            try:
                staged = await intake.stage(lines, self._settings.max_body_bytes)
                if staged.errors and order.endpoint == TUTOR:
                    fault = staged.errors[0]
                    raise LookawayError(f"item {fault['line'] or 1}: {fault['message']}", "items")
            except BaseException:
                with suppress(StoreError):
                    await self._queue.step("delete", key)
                raise
            record = self._new_record(order, staged, window, seconds)
            record |= {"id": batch_id, "content": content, "model_fingerprint": model_fingerprint}
            fields = [part for pair in record.items() if pair[1] is not None for part in pair]
            committed = await self._queue.step("commit", key, _token(tenant, order), *fields)
        return await self._same_as(tenant, committed, order)

    def _new_record(self, order: Order, staged: Staged, window: str, seconds: int) -> Json:
        retention = self._settings.retention_seconds
        now, status = int(time.time()), "failed" if staged.errors else "in_progress"
        return {
            "endpoint": order.endpoint,
            "model": self._model,
            "input_file_id": order.input_file_id or "",
            "completion_window": window,
            "metadata": json.dumps(order.metadata),
            "fingerprint": order.fingerprint,
            "status": status,
            "errors": json.dumps(staged.errors),
            "total": 0 if staged.errors else staged.total,
            "queue_bytes": staged.queue_bytes,
            "created_at": now,
            f"{status}_at": now,
            "expires_at": now + seconds,
            "delete_at": now + retention,
            "output_seconds": order.output_seconds or retention,
            "output_id": new_id("file-"),
            "error_id": new_id("file-"),
        }

    def shown(self, tenant: str, record: Record) -> Json:
        return _shown(record) | {"waiting": self._waiting(tenant, record)}

    async def record(self, tenant: str, batch_id: str) -> Record:
        if not batch_id.startswith("batch_"):
            raise NotFound("that is not the id of a batch; GET /v1/batches lists yours")
        return await self._store.record(tenant, batch_id)

    async def retrieve(self, tenant: str, batch_id: str) -> Json:
        return self.shown(tenant, await self.record(tenant, batch_id))

    async def page(self, tenant: str, endpoint: str | None, after: str | None, limit: int) -> Json:
        def show(record: Record) -> Json | None:
            return self.shown(tenant, record) if endpoint in (None, record["endpoint"]) else None

        return await self._store.page(tenant, "batches", show, after, limit)

    async def cancel(self, tenant: str, batch_id: str) -> Json:
        status = (await self.record(tenant, batch_id))["status"]
        if status not in ("in_progress", "cancelling", "cancelled"):
            raise Conflict(f"the batch has ended as {status}, so there is nothing to cancel")
        await self._queue.close(key_of(tenant, batch_id), "cancelled")
        return await self.retrieve(tenant, batch_id)

    async def delete(self, tenant: str, batch_id: str) -> None:
        """With its items and results. Its input file is the client's to delete."""
        await self.record(tenant, batch_id)
        await self._queue.step("delete", key_of(tenant, batch_id))
        await self._queue.contents.sweep()

    async def _same_as(self, tenant: str, batch_key: bytes, order: Order) -> Json:
        record = await self.record(tenant, batch_key.decode().rpartition(":")[2])
        if record["fingerprint"] != order.fingerprint:
            raise Conflict("this Idempotency-Key came with another request; use a new one")
        return self.shown(tenant, record)


def _token(tenant: str, order: Order) -> str:
    if not order.idempotency_key:
        return ""
    return f"{PREFIX}:{tenant}:once:{hashlib.sha256(order.idempotency_key.encode()).hexdigest()}"


def _shown(record: Record) -> Json:
    def amount(name: str) -> int:
        return int(record.get(name, 0))

    errors, total = json.loads(record["errors"]), amount("total")
    ended = amount("completed") + amount("failed")
    return {
        "object": "batch",
        **{name: record[name] for name in ("id", "endpoint", "status", "completion_window")},
        **{name: record.get(name) for name in ("model", "model_fingerprint")},
        **{
            f"{kind}_file_id": record.get(f"{kind}_file_id") or None
            for kind in ("input", "output", "error")
        },
        **{f"{event}_at": amount(f"{event}_at") or None for event in _TIMES},
        "delete_at": amount("delete_at"),
        "errors": {"object": "list", "data": errors} if errors else None,
        "metadata": json.loads(record["metadata"]),
        "request_counts": {name: amount(name) for name in ("total", "completed", "failed")},
        "progress": ended / total if total else 0.0,
        "usage": {
            "input_tokens": amount("input_tokens"),
            "input_tokens_details": {"cached_tokens": amount("cached_tokens")},
            "output_tokens": amount("output_tokens"),
            "output_tokens_details": {"reasoning_tokens": amount("reasoning_tokens")},
            "total_tokens": amount("input_tokens") + amount("output_tokens"),
        },
        "vision": {name: amount(name) for name in (*SAVINGS, "withdrawals", "revisits")},
    }
