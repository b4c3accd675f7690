"""Threads that tenants share."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lookaway.core.shares import FairQueue


class FairThreads:
    def __init__(self, threads: int, name: str):
        self._queue = FairQueue(threads)
        self.most = self._queue.shares.ceiling
        """How many can be at work, the reserve included."""
        self._executor = ThreadPoolExecutor(self.most, name)

    async def run[Result, *Arguments](
        self, tenant: str, work: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        async with self._queue.hold(tenant):
            running = asyncio.get_running_loop().run_in_executor(self._executor, work, *arguments)
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:
                # A thread cannot be stopped. Until it ends, it counts against its tenant.
                await asyncio.gather(running, return_exceptions=True)
                raise
