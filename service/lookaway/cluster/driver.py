"""Deploys the application for `lookaway serve`, tells of its start, and takes it down."""

import asyncio
import contextlib
import logging
import re
import secrets
import signal
from typing import Any

import ray
from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.serve.schema import ApplicationStatus

from lookaway.cluster.app import bind, with_resources
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.settings import Settings
from lookaway.core.terminal import Progress
from lookaway.gateway.listeners import Listeners
from lookaway.models.model import Model, use_profile

_OUR_ERROR = re.compile(rf"^{re.escape(LookawayError.__module__)}\.\w+: (.*)", re.M)


def deploy(settings: Settings, listeners: Listeners) -> None:
    """Returns after SIGINT or SIGTERM, once the answers under way have finished."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    settings = with_resources(settings)
    use_profile(settings.profile)
    model = Model.find(str(settings.model))
    if not settings.ray_address:
        _require_gpus(settings)
        model.fetch(settings.trust_remote_code)  # Once, and with a progress bar.
    name = f"lookaway-{secrets.token_hex(4)}"
    serve.start(proxy_location="Disabled")  # The gateway listens itself, which spares a hop.
    target = serve.RunTarget(
        bind(settings.model_dump() | {"ready_file": None}, from_command=True), name, None
    )
    try:
        [gateway] = serve.run_many([target], wait_for_applications_running=False)
        listeners.announce(model, "GPU" if settings.gpus_per_replica else "CPU")
        asyncio.run(_until_stopped(name, gateway, settings, listeners))
    finally:
        with contextlib.suppress(TimeoutError):  # Serve goes on deleting it without us.
            serve.delete(name)


def _require_gpus(settings: Settings) -> None:
    needed = settings.replica_range[1] * (settings.gpus_per_replica or 0)
    if needed > (gpus := int(ray.cluster_resources().get("GPU", 0))):
        raise LookawayError(
            f"the replicas need {needed} GPUs and this machine has {gpus}; "
            "lower --replicas, --max-replicas or --gpus-per-replica"
        )


async def _until_stopped(
    name: str, gateway: DeploymentHandle[Any], settings: Settings, listeners: Listeners
) -> None:
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    with Progress("Starting the replicas"):
        while not await _has_started(name, gateway):
            if not signals.empty():
                return
            await asyncio.sleep(0.25)
    listeners.announce_ready(f"Ray:      {name}, at {ray.get_runtime_context().gcs_address}")

    async def pass_on_signals() -> None:
        while True:
            await signals.get()
            gateway.stop.remote()

    await signals.get()
    passing = asyncio.create_task(pass_on_signals())
    await asyncio.wait(
        [asyncio.ensure_future(gateway.stop.remote())], timeout=settings.drain_seconds + 10
    )
    passing.cancel()


async def _has_started(name: str, gateway: DeploymentHandle[Any]) -> bool:
    application = (await asyncio.to_thread(serve.status)).applications[name]
    if application.status == ApplicationStatus.DEPLOY_FAILED:
        said = "\n".join(each.message for each in application.deployments.values()).strip()
        causes = _OUR_ERROR.findall(said) or (said or application.message).splitlines()
        raise EngineError(causes[-1])
    return application.status == ApplicationStatus.RUNNING and await gateway.is_ready.remote()
