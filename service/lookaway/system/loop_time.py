"""Shares the event loop's own time between tenants.

Parsing holds Python's lock from start to end, so in a thread it would stop the loop just the same.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

SHARE = 0.2
"""Of the loop's time, for each tenant while there are several."""
_BURST_SECONDS = 0.25
_PRESENT_SECONDS = 60


@dataclass
class _Account:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    rested_at: float = 0
    seen_at: float = 0


class LoopTime:
    def __init__(self) -> None:
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)

    @asynccontextmanager
    async def step(self, tenant: str) -> AsyncIterator[None]:
        """Around work that never awaits. After a long step, the tenant's next one must wait."""
        account = self._accounts[tenant]
        account.seen_at = time.monotonic()
        async with account.lock:
            if (rest := account.rested_at - time.monotonic()) > 0:
                await asyncio.sleep(rest if self._has_company(account) else 0)
            started, processor_time = time.monotonic(), time.thread_time()
            try:
                yield
            finally:
                took = time.thread_time() - processor_time
                since = min(max(account.rested_at, started - _BURST_SECONDS), started)
                account.rested_at = since + took / SHARE

    def _has_company(self, account: _Account) -> bool:
        lately = time.monotonic() - _PRESENT_SECONDS
        return any(o.seen_at > lately for o in self._accounts.values() if o is not account)
