"""`lookaway serve`: the gateway in this process, with a replica and the page as children."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
from collections.abc import Iterator

import uvicorn
import uvloop

from lookaway.batches.system import Batches
from lookaway.data_dir import claim_data_dir
from lookaway.errors import LookawayError
from lookaway.gateway.app import create_app
from lookaway.gateway.service import ChatService
from lookaway.memory import require_memory
from lookaway.models import Model, default_model, has_gpu
from lookaway.page_process import keep_page_alive
from lookaway.progress import Progress
from lookaway.settings import Settings
from lookaway.supervisor import Supervisor

logger = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("lookaway").setLevel(logging.INFO)
    api = _bind(settings.host, settings.port, "--port")
    page = _bind_page(settings, api) if settings.page else None
    data_dir = claim_data_dir(settings.data_dir)
    model = Model.find(settings.model or default_model())
    folder = model.fetch(settings.trust_remote_code)
    if not has_gpu():
        require_memory(folder)

    # A stream takes two descriptors, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    service = ChatService(model, folder, settings, Supervisor(model, folder, settings))
    uvloop.run(_run(service, Batches(service, data_dir), api, page))


async def _run(
    service: ChatService, batches: Batches, api: socket.socket, page: socket.socket | None
) -> None:
    settings = service.settings
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    config = uvicorn.Config(
        create_app(service, batches, page.getsockname()[1] if page else None),
        log_config=None,
        access_log=False,
        ws="none",
        # Past the 60 s of common load balancers, which must be the ones to close.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    gc.freeze()  # A full collection would pause every stream.
    gateway = asyncio.create_task(server.serve([api]))
    engine = asyncio.create_task(service.engine.run())
    signalled = asyncio.create_task(signals.get())
    batch_work = asyncio.create_task(batches.run())
    others = [asyncio.create_task(_announce(service, api, page))]
    if page:
        others.append(asyncio.create_task(keep_page_alive(page, _url(api), settings)))
    try:
        vital = [gateway, engine, batch_work, signalled]
        done, _ = await asyncio.wait(vital, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
        await _drain(service, settings.drain_seconds, signals)
    finally:
        batch_work.cancel()  # Its items go back to the queue, and are not blamed on the engine.
        await asyncio.wait([batch_work])
        # The engine goes next, so that what still runs ends with an error and not with a cut.
        for task in (engine, signalled, *others):
            task.cancel()
        await asyncio.gather(engine, *others, return_exceptions=True)
        server.should_exit = True
        await gateway


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would stop listening at once, and /ready could not tell of the drain."""
        yield


async def _drain(service: ChatService, seconds: float, signals: asyncio.Queue[int]) -> None:
    service.draining = True
    if service.queue.requests:
        logger.info("Finishing %d requests; signal again to stop now.", service.queue.requests)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while service.queue.requests and signals.empty():
                await asyncio.sleep(0.05)


async def _announce(service: ChatService, api: socket.socket, page: socket.socket | None) -> None:
    print(f"API:      {_url(api)}/v1 (reference at /docs)\nMetrics:  {_url(api)}/metrics")
    if page:
        print(f"Page:     {_url(page)}")
    print(f"Model:    {service.model.name}, on the {'GPU' if has_gpu() else 'CPU'}", flush=True)
    with Progress("Starting the engine"):
        await service.engine.ready.wait()
    assert service.engine.replica
    print(f"Replica:  {service.engine.replica.url} (private)\nReady.", flush=True)


def _bind(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise LookawayError(
            f"cannot listen on {host} port {port} ({error}); choose another {flag} or --host"
        ) from None


def _bind_page(settings: Settings, api: socket.socket) -> socket.socket:
    if settings.page_port is None:
        with contextlib.suppress(LookawayError):
            return _bind(settings.host, api.getsockname()[1] + 1, "--page-port")
    return _bind(settings.host, settings.page_port or 0, "--page-port")


def _url(listener: socket.socket) -> str:
    """An address at which this machine reaches it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
