"""The one rule by which tenants share a limit, and a queue that follows it."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from math import ceil

WITH_RESERVE = 1.5
"""What all tenants together may hold, as a multiple of the limit."""


class Shares:
    """Counts what each tenant holds of something that cannot be taken back.

    A tenant may fill the limit, but never pass it. For the others there is then a reserve, from
    which each may take until it holds as much as is left. So some is always left for a newcomer,
    and tenants that keep asking end up with equal shares.
    """

    def __init__(self, limit: int):
        self.limit, self.ceiling = limit, ceil(limit * WITH_RESERVE)
        self.held: Counter[str] = Counter()
        self.total = 0

    def allows(self, tenant: str, amount: int) -> bool:
        held, total = self.held[tenant], self.total + amount
        if amount <= 0 or total <= self.limit:
            return True
        return held + amount <= self.limit and held <= self.ceiling - total

    def add(self, tenant: str, amount: int) -> None:
        """A negative amount is given back."""
        self.total += amount
        self.held[tenant] += amount
        if not self.held[tenant]:
            del self.held[tenant]


class FairQueue:
    """Makes a tenant wait for what its share does not allow. Its own requests keep their order."""

    def __init__(self, limit: int):
        self.shares = Shares(limit)
        self._waiting: dict[str, deque[tuple[int, asyncio.Event]]] = {}
        """The tenant that was served last comes last."""

    def must_wait(self, tenant: str, amount: int) -> bool:
        amount = min(amount, self.shares.limit)
        if tenant in self._waiting or not self.shares.allows(tenant, amount):
            return True
        return bool(self._waiting) and self._has_over_its_share(tenant)

    @asynccontextmanager
    async def hold(self, tenant: str, amount: int = 1) -> AsyncIterator[None]:
        """An amount past the limit counts as the limit."""
        amount, granted = entry = min(amount, self.shares.limit), asyncio.Event()
        self._waiting.setdefault(tenant, deque()).append(entry)
        self._grant()
        try:
            await granted.wait()
            yield
        finally:
            if granted.is_set():
                self.shares.add(tenant, -amount)
            else:
                self._waiting[tenant].remove(entry)
                if not self._waiting[tenant]:
                    del self._waiting[tenant]
            self._grant()

    def _grant(self) -> None:
        while (tenant := self._next_tenant()) is not None:
            queue = self._waiting.pop(tenant)
            amount, granted = queue.popleft()
            if queue:
                self._waiting[tenant] = queue
            self.shares.add(tenant, amount)
            granted.set()

    def _next_tenant(self) -> str | None:
        """The one that holds least. If it must wait, only those within their share may pass it."""
        for place, tenant in enumerate(sorted(self._waiting, key=self.shares.held.__getitem__)):
            if place and self._has_over_its_share(tenant):
                break
            if self.shares.allows(tenant, self._waiting[tenant][0][0]):
                return tenant
        return None

    def _has_over_its_share(self, tenant: str) -> bool:
        tenants = len(self.shares.held.keys() | self._waiting.keys())
        return self.shares.held[tenant] * tenants > self.shares.limit
