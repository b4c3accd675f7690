"""A gateway with settings of its own, in a thread, on the engine of a service that is running."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from lookaway.bench.processes import address_of
from lookaway.core.settings import Settings
from lookaway.engine.interface import Assignment, Capacity, Engines
from lookaway.gateway.life_cycle import Gateway
from lookaway.gateway.listeners import Listeners
from lookaway.models.model import Model
from lookaway.system.ports import url_of
from tests.support.service import KEY, OTHER_KEY, Client, wait_for


class BorrowedEngine(Engines):
    def __init__(self, service):
        super().__init__()
        self._address, card = address_of(service.engines()[0]), service.client.models.list().data[0]
        self.capacity = Capacity(card.max_model_len, 8192, card.kv_token_bytes, 6)
        self.replicas = 1

    async def run(self):
        await asyncio.Event().wait()

    @asynccontextmanager
    async def assign(self, footprint):
        yield Assignment(self._address, asyncio.get_running_loop().create_future())

    async def metrics(self):
        return {}


@contextmanager
def second_gateway(service, data_dir, model=None, **settings):
    """Yields its client. The engine's weights are the service's, whatever `model` holds."""
    own = {"api_keys": [KEY, OTHER_KEY], "port": 0, "page": False, "max_body_mib": 8}
    settings, engine = Settings(**own | settings), BorrowedEngine(service)
    listeners, descriptor = Listeners(settings), os.open(data_dir, os.O_RDONLY)
    listeners.listen()
    short_name = Path(f"/proc/self/fd/{descriptor}")
    gateway = Gateway(
        Model.find(str(model or service.model)), settings, engine, short_name, listeners
    )
    client = Client(url_of(listeners.api), service.process)
    client.engine = engine
    with (
        asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner,
        ThreadPoolExecutor(1) as thread,
    ):
        loop, running = runner.get_loop(), thread.submit(runner.run, gateway.run())
        try:
            wait_for(lambda: running.done() or client.http.get("/v1/batches").is_success)
            yield client
        finally:
            client.http.close()
            client.client.close()
            loop.call_soon_threadsafe(gateway.stop)
            running.result()
            os.close(descriptor)
