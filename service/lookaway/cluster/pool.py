"""A gateway's view of the replicas on Ray."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator
from typing import Any

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import DeploymentUnavailableError, RayServeException
from ray.serve.handle import DeploymentHandle

from lookaway.core.errors import LookawayError
from lookaway.engine.interface import Assignment, Engines, Footprint, engine_stopped
from lookaway.protocol.address import Address
from lookaway.protocol.prometheus import Exposition, merge

_POLL_SECONDS = 1
_ANSWER_SECONDS = 5
_ROUTING_SECONDS = 30
_ASSIGNMENT_TRIES = 3
_GONE = (RayError, RayServeException, StopAsyncIteration)


class Pool(Engines):
    attempts = 2  # No more, or one request that kills engines would kill them all.

    def __init__(self, handle: DeploymentHandle[Any]):
        super().__init__()
        self._handle = handle
        self._assign = handle.options(method_name="assign", stream=True)
        self._caller = serve.get_replica_context().replica_id.to_full_id_str()
        self._calls: set[Any] = set()
        self._names: set[str] = set()
        self._failed: set[str] = set()

    async def run(self) -> None:
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    self._count_replicas(await ask_all(self._handle, "describe"))
                await asyncio.sleep(_POLL_SECONDS if self.replicas else 0.1)
        finally:
            self.replicas = 0
            for call in self._calls:
                call.cancel()

    def _count_replicas(self, answers: list[Any]) -> None:
        described = dict(answer for answer in answers if not isinstance(answer, Exception))
        live = {name: capacity for name, capacity in described.items() if capacity}
        # One that is merely gone was scaled down.
        for name in self._names - live.keys():
            if name in described or name in self._failed or len(described) < len(answers):
                self.on_restart()
        self._names, self.replicas = set(live), len(live)
        self._failed &= self._names
        self.capacity = next(iter(live.values()), self.capacity)

    async def metrics(self) -> Exposition:
        return await gather_metrics(self._handle, "metrics")

    @contextlib.asynccontextmanager
    async def assign(self, footprint: Footprint) -> AsyncIterator[Assignment]:
        for _ in range(_ASSIGNMENT_TRIES):
            self.require_ready()
            # Apart from the HTTP request's context, whose calls Serve's router would confuse.
            call: Any = contextvars.Context().run(self._assign.remote, footprint, self._caller)
            self._calls.add(call)
            try:
                if assigned := await self._wait_for_room(call, footprint):
                    name, address = assigned
                    lost = asyncio.create_task(self._until_lost(call, name))
                    try:
                        yield Assignment(address, lost)
                    finally:
                        lost.cancel()
                    return
            finally:
                self._calls.remove(call)
                call.cancel()
        raise engine_stopped()

    async def _wait_for_room(self, call: Any, footprint: Footprint) -> tuple[str, Address] | None:
        try:
            async with asyncio.timeout(_ROUTING_SECONDS):
                name, address = await anext(call)
            footprint.tried.add(name)
            if not address:
                name, address = await anext(call)
        except TimeoutError:
            raise engine_stopped() from None
        except _GONE:
            return None
        if isinstance(address, LookawayError):
            raise address
        return name, address

    async def _until_lost(self, call: Any, name: str) -> None:
        with contextlib.suppress(*_GONE):
            await anext(call)
        self._failed.add(name)


async def ask_all(handle: DeploymentHandle[Any], method: str) -> list[Any]:
    """Each replica's answer, or its error."""
    try:
        asked = handle.broadcast(method)
        return await asked.results_async(timeout_s=_ANSWER_SECONDS, return_exceptions=True)
    except DeploymentUnavailableError:
        return []


async def gather_metrics(handle: DeploymentHandle[Any], method: str) -> Exposition:
    with contextlib.suppress(TimeoutError):
        return merge(part for part in await ask_all(handle, method) if isinstance(part, dict))
    return {}
