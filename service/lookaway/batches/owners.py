"""Each key's files and batches, for the operator, who may no longer have the key."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass

from lookaway.batches.contents import Contents
from lookaway.batches.roster import recorded_offers
from lookaway.batches.store import PREFIX, Record, home_of, key_of
from lookaway.core.errors import NotFound

NO_KEY = "no-key"


@dataclass(frozen=True)
class Owner:
    tenant: str
    label: str
    """Safe to show: no guess at the key can be tested against it."""
    in_use: bool
    """Whether a running service, or else the last that ran, takes its key."""
    files: list[Record]
    batches: list[Record]


class Owners:
    def __init__(self, contents: Contents):
        self._contents, self._store = contents, contents.store

    async def all(self) -> list[Owner]:
        """Those that have something stored."""
        indexes = [key for name in ("files", "batches") async for key in self._keys(f"*:{name}")]
        owners = [
            Owner(
                tenant,
                await self._label(tenant),
                await self.is_in_use(tenant),
                await self._records(tenant, "files"),
                await self._records(tenant, "batches"),
            )
            for tenant in {key.split(":")[1] for key in indexes}
        ]
        return sorted((o for o in owners if o.files or o.batches), key=lambda owner: owner.label)

    async def is_in_use(self, tenant: str) -> bool:
        return any(tenant in offer.tenants for offer in await recorded_offers(self._store))

    async def find(self, label: str) -> Owner:
        for owner in await self.all():
            if owner.label == label:
                return owner
        # Not quoted: it may be a key that was given by mistake.
        raise NotFound("no owner has that label; `lookaway batches list` shows them")

    async def move(self, owner: Owner, tenant: str) -> None:
        """Ids stay as they are, and so does what `tenant` has. If cut off, it can be run again."""
        step, home = self._store.step, home_of(tenant)
        assert tenant != owner.tenant
        async for token in self._keys(f"{owner.tenant}:once:*"):
            await step("move_token", token, home)
        for batch in owner.batches:
            await step("move_batch", key_of(owner.tenant, batch["id"]), home)
        for file in owner.files:
            await step("move_file", key_of(owner.tenant, file["id"]), home)

    async def delete(self, owner: Owner) -> None:
        for batch in owner.batches:
            await self._store.step("delete", key_of(owner.tenant, batch["id"]))
        for file in owner.files:
            await self._store.step("delete_file", key_of(owner.tenant, file["id"]))
        async with self._store.connected() as redis:
            async for token in self._keys(f"{owner.tenant}:once:*"):
                await redis.unlink(token)
        await self._contents.sweep()

    async def _label(self, tenant: str) -> str:
        salt = await self._store.step("salt", secrets.token_hex(16))
        return hashlib.sha256(salt + tenant.encode()).hexdigest()[:8] if tenant else NO_KEY

    async def _records(self, tenant: str, index: str) -> list[Record]:
        return (await self._store.page(tenant, index, dict, None, 10**9))["data"]

    async def _keys(self, pattern: str) -> AsyncIterator[str]:
        async with self._store.connected() as redis:
            async for key in redis.scan_iter(f"{PREFIX}:{pattern}", count=1000):
                yield key.decode()
