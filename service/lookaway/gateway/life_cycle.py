"""A gateway's life: its API, batch work and page, from their start to their drain."""

import asyncio
import contextlib
import gc
import logging
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import uvicorn

from lookaway.batches.system import Batches
from lookaway.completion.service import ChatService
from lookaway.core.settings import Settings
from lookaway.engine.interface import Engines
from lookaway.gateway.app import create_app
from lookaway.gateway.listeners import Listeners
from lookaway.gateway.page_process import keep_page_alive
from lookaway.gateway.unread import end_unread
from lookaway.models.model import Model
from lookaway.protocol.prometheus import Exposition, expose
from lookaway.system.ports import url_of

logger = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        engines: Engines,
        data_dir: Path,
        listeners: Listeners | None,
    ):
        """With no `listeners`, another server calls `app`."""
        # A stream takes two descriptors, and the usual soft limit is 1,024.
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.service = ChatService(model, settings, engines)
        self._batches = Batches(self.service, data_dir)
        self._listeners = listeners
        page_port = listeners.page_port if listeners else None
        self.app = create_app(self.service, self._batches, self.metrics, page_port)
        self._stops = 0
        self._stopping = asyncio.Event()

    def own_metrics(self, **labels: str) -> Exposition:
        return expose(self.service.metrics.registry.collect(), labels)

    async def metrics(self) -> Exposition:
        return await self.service.engines.metrics() | self.own_metrics()

    def stop(self) -> None:
        """The first call lets answers finish, and the second does not."""
        self._stops += 1
        self._stopping.set()

    async def run(self) -> None:
        """Until it is stopped, or raises why it cannot go on."""
        engines, server = self.service.engines, self._server()
        gc.freeze()  # A full collection would pause every stream.
        # Beside a thread that reads an image in Python, the loop waits this long at each call.
        sys.setswitchinterval(0.0005)
        batch_work = asyncio.create_task(self._batches.run())
        others = [asyncio.create_task(work) for work in (engines.run(), self._stopping.wait())]
        serving = []
        if listeners := self._listeners:
            serving.append(asyncio.create_task(server.serve([listeners.api])))
            others.append(asyncio.create_task(end_unread(server.server_state.connections)))
            if listeners.page:
                page = keep_page_alive(listeners.page, url_of(listeners.api), self.service.settings)
                others.append(asyncio.create_task(page))
        try:
            vital = [batch_work, *others, *serving]
            done, _ = await asyncio.wait(vital, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
            await self._drain()
        finally:
            batch_work.cancel()  # Its items go back to the queue, and are not blamed on the engine.
            await asyncio.wait([batch_work])
            # The engines go next, so that what still runs ends with an error and not with a cut.
            for task in others:
                task.cancel()
            await asyncio.wait(others)
            server.should_exit = True
            await asyncio.gather(*serving)
            await engines.session.close()

    def _server(self) -> uvicorn.Server:
        config = uvicorn.Config(
            self.app,
            log_config=None,
            access_log=False,
            ws="none",
            # Past the 60 s of common load balancers, which must be the ones to close.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
        )
        return _Server(config)

    async def _drain(self) -> None:
        service = self.service
        service.draining = True
        if service.limiter.requests:
            logger.info(
                "Finishing %d requests; signal again to stop now.", service.limiter.requests
            )
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(service.settings.drain_seconds):
                while service.limiter.requests and self._stops < 2:
                    await asyncio.sleep(0.05)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would stop listening at once, and /ready could not tell of the drain."""
        yield
