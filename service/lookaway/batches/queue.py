"""The queue of batch items, on Redis Streams. `queue.lua` makes each of its steps atomic."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from lookaway.batches.items import Item, Result, failure
from lookaway.batches.store import PREFIX, Store

_GIVEN_BACK_MS = 10**12
_CLOSED = {
    "cancelled": ("batch_cancelled", "the batch was cancelled before this item ended"),
    "expired": ("batch_expired", "the batch's completion window ended before this item did"),
}


@dataclass(frozen=True, eq=False)
class Lease:
    batch_key: str
    entry: bytes
    attempt: int
    item: Item

    @property
    def tenant(self) -> str:
        return self.batch_key.split(":")[1]


class BatchQueue:
    def __init__(self, store: Store):
        self.store = store
        source = files("lookaway.batches").joinpath("queue.lua").read_text()
        self._script = store.redis.register_script(source)

    async def step(self, name: str, first: str, second: object = "", *rest: object) -> Any:
        async with self.store.connected():
            return await self._script(args=[name, first, second, *rest])

    async def claim(self, worker: str, lease_seconds: float) -> Lease | None:
        if not (claimed := await self.step("claim", worker, int(1000 * lease_seconds))):
            return None
        key, endpoint, entry, stored, attempt = claimed
        return Lease(key.decode(), entry, attempt, Item.from_stored(endpoint.decode(), stored))

    async def renew(self, worker: str, leases: Sequence[Lease]) -> list[Lease]:
        """Returns those that are lost: to another worker, or because the batch was closed."""
        fields = [part for x in leases for part in (x.batch_key, x.entry, x.attempt)]
        held = await self.step("lease", worker, 0, *fields)
        return [lease for lease, ours in zip(leases, held, strict=True) if not ours]

    async def give_back(self, worker: str, leases: Sequence[Lease], tried: bool) -> None:
        """Any worker may claim them at once. Only if they were `tried` does the attempt count."""
        fields = [part for x in leases for part in (x.batch_key, x.entry, x.attempt - (not tried))]
        await self.step("lease", worker, _GIVEN_BACK_MS, *fields)

    async def body_of(self, lease: Lease) -> bytes | None:
        """The item as it was sent, or None if its batch has ended."""
        if not (digests := lease.item.image_digests):
            return lease.item.body
        async with self.store.connected() as redis:
            images = await redis.hmget(f"{lease.batch_key}:images", digests)
        return None if None in images else lease.item.with_images(images)

    async def finish(self, batch_key: str, results: Sequence[tuple[bytes, Result]]) -> int:
        """Results by their entry. Returns how many were the first for their item."""
        fields = []
        for entry, result in results:
            # As text, because Lua's numbers are floats.
            amounts = json.dumps({name: str(amount) for name, amount in result.amounts.items()})
            fields += [entry, result.file, result.line, amounts]
        return await self.step("finish", batch_key, "", *fields)

    async def close(self, batch_key: str, why: str) -> None:
        """Gives each unfinished item an error for its result. It needs no worker."""
        while closing := await self.step("close", batch_key, why):
            cause, endpoint, entries = closing
            code, message = _CLOSED[cause.decode()]
            items = {
                entry: Item.from_stored(endpoint.decode(), kept) for entry, (_, kept) in entries
            }
            await self.finish(batch_key, [(e, failure(i, code, message)) for e, i in items.items()])

    async def close_overdue(self) -> None:
        """Also completes a cancellation that was cut off."""
        async with self.store.connected() as redis:
            overdue = await redis.zrangebyscore(f"{PREFIX}:deadlines", 0, time.time())
        for batch_key in overdue:
            await self.close(batch_key.decode(), "expired")
