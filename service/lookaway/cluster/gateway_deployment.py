"""The gateway, as a replica of a Serve deployment."""

import asyncio
from typing import Any

import psutil
from fastapi import FastAPI
from ray import serve
from ray.serve.handle import DeploymentHandle

from lookaway.cluster.pool import Pool, gather_metrics
from lookaway.core.logs import start_logging
from lookaway.core.settings import Settings
from lookaway.gateway.life_cycle import Gateway
from lookaway.gateway.listeners import Listeners
from lookaway.models.model import Model, use_profile
from lookaway.protocol.prometheus import Exposition, merge
from lookaway.system.data_dir import claim_data_dir


class GatewayDeployment:
    async def __init__(  # type: ignore[misc]
        self, values: dict[str, Any], replicas: DeploymentHandle[Any], command: int | None
    ):
        """`command` is the process of `lookaway serve`, on this machine.

        With one, the gateway listens itself and ends with it. With none, Serve's proxies call it.
        """
        settings = Settings(**values)
        start_logging()
        use_profile(settings.profile)
        listeners, data_dir = None, settings.data_dir
        if command:
            listeners, data_dir = Listeners(settings), claim_data_dir(data_dir)
            listeners.listen()
            self._watch = asyncio.create_task(_end_with(psutil.Process(command)))
        model = Model.find(str(settings.model))
        self._gateway = _ClusterGateway(model, settings, Pool(replicas), data_dir, listeners)
        self._running = asyncio.create_task(self._gateway.run())

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._gateway.app

    async def own_metrics(self) -> Exposition:
        return self._gateway.own_metrics(gateway=serve.get_replica_context().replica_id.unique_id)

    async def is_ready(self) -> bool:
        return self._gateway.service.engines.replicas > 0

    async def stop(self) -> None:
        self._gateway.stop()
        await asyncio.wait([self._running])

    def check_health(self) -> None:
        if self._running.done():
            self._running.result()

    async def __del__(self) -> None:
        if hasattr(self, "_running"):
            await self.stop()


class _ClusterGateway(Gateway):
    async def metrics(self) -> Exposition:
        """Of all gateways, because Serve's proxy may hand each scrape to another one."""
        context = serve.get_replica_context()
        gateways = serve.get_deployment_handle(context.deployment, context.app_name)
        parts = self.service.engines.metrics(), gather_metrics(gateways, "own_metrics")
        return merge(await asyncio.gather(*parts))


async def _end_with(command: psutil.Process) -> None:
    """A cluster would keep the application, and its GPUs, after the command was killed."""
    while command.is_running():
        await asyncio.sleep(1)
    await asyncio.to_thread(serve.delete, serve.get_replica_context().app_name, _blocking=False)
