"""One engine, as a replica of a Serve deployment."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from typing import Any

import ray
from ray import serve

from lookaway.cluster.autoscaling import LOAD
from lookaway.cluster.callers import Callers
from lookaway.cluster.routing import RecentParts, ReplicaStatus
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.logs import start_logging
from lookaway.core.settings import Settings
from lookaway.engine.interface import Capacity, Footprint
from lookaway.engine.supervisor import Supervisor
from lookaway.models.model import Model, use_profile
from lookaway.protocol.address import Address
from lookaway.protocol.prometheus import Exposition
from lookaway.system.data_dir import make_data_dir
from lookaway.system.memory import available_memory
from radix_ext.settings import HOST_VARIABLE

logger = logging.getLogger(__name__)


class ReplicaDeployment:
    """Admits requests. Their images and tokens go straight between the gateway and the engine.

    An engine that dies or stalls is not restarted here: Serve replaces the whole replica.
    """

    async def __init__(self, values: dict[str, Any]):  # type: ignore[misc]
        settings = Settings(**values)
        start_logging()
        use_profile(settings.profile)
        make_data_dir(settings.data_dir)
        if not settings.gpus_per_replica:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
            os.environ.setdefault(HOST_VARIABLE, str(_host_mib(settings.cpus_per_replica or 1)))
        self._name = serve.get_replica_context().replica_id.unique_id
        self._callers = Callers()
        model, host = Model.find(str(settings.model)), ray.util.get_node_ip_address()
        # In a thread, so that Serve can stop a replica while it downloads.
        self._supervisor = await asyncio.to_thread(Supervisor, model, settings, host)
        self._engine = asyncio.create_task(self._supervisor.run_one_replica())
        ready = asyncio.create_task(self._supervisor.until_ready())
        await asyncio.wait([self._engine, ready], return_when=asyncio.FIRST_COMPLETED)
        ready.cancel()
        self.check_health()
        self._engine.add_done_callback(self._log_death)
        assert self._supervisor.capacity
        self._recent = RecentParts(self._supervisor.capacity.kv_tokens)

    async def assign(
        self, footprint: Footprint, caller: str
    ) -> AsyncIterator[tuple[str, Address | LookawayError | None]]:
        """Yields our name at once, and the engine's address once it has room for the request.

        If it will never have room, the refusal comes in place of the address.

        The call lasts as long as the request, so that Serve counts it and drains it. The caller
        cancels it. It ends by itself if the engine or the caller dies.
        """
        supervisor = self._supervisor
        self._recent.add(footprint)
        if supervisor.must_wait(footprint) or not supervisor.replicas:
            yield self._name, None
        try:
            async with supervisor.assign(footprint) as assignment:
                yield self._name, assignment.address
                ends = [assignment.lost, self._callers.death_of(caller)]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        except EngineError:
            return
        except LookawayError as refusal:
            yield self._name, refusal

    async def describe(self) -> tuple[str, Capacity | None]:
        """There is no capacity once the engine is dead."""
        return self._name, self._supervisor.capacity if self._supervisor.replicas else None

    async def metrics(self) -> Exposition:
        return await self._supervisor.metrics(replica=self._name)

    # Serve calls the rest.

    def check_health(self) -> None:
        if self._engine.done():
            self._engine.result()

    async def record_routing_stats(self) -> dict[str, ReplicaStatus | None]:
        _, capacity = await self.describe()
        if not capacity:
            return {"status": None}
        return {
            "status": ReplicaStatus(capacity, await self._supervisor.load(), self._recent.joined())
        }

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {LOAD: await self._supervisor.load()}

    async def __del__(self) -> None:
        if engine := getattr(self, "_engine", None):
            engine.cancel()
            await asyncio.wait([engine])

    def _log_death(self, engine: asyncio.Task[Any]) -> None:
        if not engine.cancelled():
            logger.error("Replacing replica %s: %s", self._name, engine.exception())


def _host_mib(cpus: int) -> int:
    """By itself, each of a node's CPU engines would take a quarter of its memory for copies."""
    node_id = ray.get_runtime_context().get_node_id()
    [node] = (node for node in ray.nodes() if node["NodeID"] == node_id)
    return int(available_memory() / 4 * cpus / node["Resources"]["CPU"]) >> 20
