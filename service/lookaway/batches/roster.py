"""Which models and keys the services on one Redis have, and so what a batch is waiting for."""

import hashlib
import time

import msgspec

from lookaway.batches.store import PREFIX, Record, Store
from lookaway.core.json_type import Json

_REPORT_SECONDS = 3
_SILENT_SECONDS = 10


class Offer(msgspec.Struct, frozen=True):
    """The batches that a service can run: those of its keys that were made for its model."""

    model: str
    fingerprint: str
    tenants: tuple[str, ...]
    has_worker: bool = True

    def covers(self, tenant: str, batch: Record) -> bool:
        """As the claim in `queue.lua` decides. Format 1 recorded no fingerprint."""
        return (
            self.has_worker
            and tenant in self.tenants
            and batch.get("model", self.model) == self.model
            and batch.get("model_fingerprint", self.fingerprint) == self.fingerprint
        )


async def recorded_offers(store: Store) -> list[Offer]:
    """Of the services that run, or else of those that ran last."""
    async with store.connected() as redis:
        found = await redis.hvals(f"{PREFIX}:services")
    return [msgspec.json.decode(offer, type=Offer) for offer in found]


class Roster:
    def __init__(self, store: Store, own: Offer, alone: bool):
        """`alone` says that no other service can use this Redis."""
        self._store, self.own, self._alone = store, own, alone
        self.offers: list[Offer] = []
        self.overdrawn = False
        """Whether Redis is too full for more results."""
        self._next_report = 0.0
        self._reported: Offer | None = None

    async def refresh(self) -> None:
        if (own := self.own) != self._reported or time.monotonic() >= self._next_report:
            offer = msgspec.json.encode(own)
            silent = 0 if self._alone else _SILENT_SECONDS
            await self._store.step("report", hashlib.sha256(offer).hexdigest(), silent, offer)
            self._reported = own
            self._next_report = time.monotonic() + (60 if self._alone else _REPORT_SECONDS)
        self.offers = [] if self._alone else await recorded_offers(self._store)

    def waiting(self, tenant: str, batch: Record) -> Json | None:
        """Why no service will run the batch as things are."""
        if batch["status"] != "in_progress":
            return None
        if self.overdrawn:
            message = "it waits for room in Redis; download finished results, and delete them"
            return {"code": "store_full", "message": message}
        offers = [self.own, *self.offers]
        if any(offer.covers(tenant, batch) for offer in offers):
            return None
        model = batch.get("model", self.own.model)
        if msgspec.structs.replace(self.own, has_worker=True).covers(tenant, batch):
            message = f"it waits for a service that runs batches on {model}; start one"
            return {"code": "no_worker", "message": message}
        served = "that name now has other weights"
        if model != self.own.model:
            served = f"this service has {self.own.model}"
        message = (
            f"it waits for the model that it was made for, {model}, and {served}; serve that "
            "model again, or cancel the batch and send it again"
        )
        return {"code": "model_not_served", "message": message}
