"""The queue of batch items, on Redis Streams. `queue.lua` makes each of its steps atomic."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from lookaway.batches.contents import Contents
from lookaway.batches.items import Item, Result, failure, request_in
from lookaway.batches.roster import Offer
from lookaway.batches.store import PREFIX, Store, home_of

_GIVEN_BACK_MS = 10**12
_QUICK_LINE_BYTES = 64 << 10
"""Up to this size, a line takes less time to parse than to hand to a thread."""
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
    content: str
    """That which holds the item. A batch of format 1 has none."""

    @property
    def tenant(self) -> str:
        return self.batch_key.split(":")[1]


class BatchQueue:
    def __init__(self, store: Store, contents: Contents):
        self.store, self.step, self.contents = store, store.step, contents

    async def claim(
        self, worker: str, lease_seconds: float, offer: Offer, running: Mapping[str, int]
    ) -> Lease | None:
        """An item that the `offer` covers, of the tenant that has the fewest `running`."""
        counts = {home_of(tenant): running.get(tenant, 0) for tenant in offer.tenants}
        terms = offer.model, offer.fingerprint, json.dumps(counts)
        if not (claimed := await self.step("claim", worker, int(1000 * lease_seconds), *terms)):
            return None
        key, endpoint, content, entry, stored, attempt = claimed
        item = Item.from_stored(endpoint.decode(), stored)
        return Lease(key.decode(), entry, attempt, item, content.decode())

    async def renew(self, worker: str, leases: Sequence[Lease]) -> list[Lease]:
        """Returns those that are lost: to another worker, or because the batch was closed."""
        fields = [part for x in leases for part in (x.batch_key, x.entry, x.attempt)]
        held = await self.step("lease", worker, 0, *fields)
        return [lease for lease, ours in zip(leases, held, strict=True) if not ours]

    async def give_back(self, worker: str, leases: Sequence[Lease], tried: bool) -> None:
        """Any worker may claim them at once. Only if they were `tried` does the attempt count."""
        fields = [part for x in leases for part in (x.batch_key, x.entry, x.attempt - (not tried))]
        await self.step("lease", worker, _GIVEN_BACK_MS, *fields)

    async def body_of(self, lease: Lease) -> bytearray | None:
        """The item as it was sent, or None if its batch has ended."""
        item, contents = lease.item, self.contents
        if lease.content:
            if (line := await contents.read(lease.tenant, lease.content, item.spans)) is None:
                return None
            extract = partial(request_in, item.endpoint, line)
            if len(line) <= _QUICK_LINE_BYTES:
                return extract()
            return await contents.turns.in_thread(lease.tenant, extract)
        if not (digests := item.image_digests):
            return bytearray(item.body)
        async with self.store.connected() as redis:
            images = await redis.hmget(f"{lease.batch_key}:images", digests)
        return None if None in images else item.with_images(images)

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
