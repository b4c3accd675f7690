"""`lookaway serve` without Ray: the gateway in this process, and a replica as its child."""

import asyncio
import signal

import uvloop

from lookaway.core.logs import start_logging
from lookaway.core.settings import Settings
from lookaway.core.terminal import Progress
from lookaway.engine.supervisor import Supervisor
from lookaway.gateway.life_cycle import Gateway
from lookaway.gateway.listeners import Listeners
from lookaway.models.model import Model, default_model, has_gpu, use_profile
from lookaway.system.data_dir import claim_data_dir


def serve(settings: Settings) -> None:
    start_logging()
    use_profile(settings.profile)
    listeners = Listeners(settings)
    listeners.listen()
    data_dir = claim_data_dir(settings.data_dir)
    model = Model.find(settings.model or default_model())
    supervisor = Supervisor(model, settings)
    gateway = Gateway(model, settings, supervisor, data_dir, listeners)

    async def run() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, gateway.stop)
        listeners.announce(model, "GPU" if has_gpu() else "CPU")
        starting = asyncio.create_task(_announce_when_ready(supervisor, listeners))
        try:
            await gateway.run()
        finally:
            starting.cancel()
            await asyncio.wait([starting])

    uvloop.run(run())


async def _announce_when_ready(supervisor: Supervisor, listeners: Listeners) -> None:
    with Progress("Starting the engine"):
        await supervisor.until_ready()
    listeners.announce_ready(f"Replica:  {supervisor.url} (private)")
