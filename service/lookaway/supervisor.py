"""Keeps one replica alive, and calls it for the gateway."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakSet

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from lookaway.errors import EngineError
from lookaway.models import Model, has_gpu
from lookaway.replica import WITHOUT_PLUGIN, Replica, profile_options
from lookaway.settings import Settings
from radix_ext.settings import PACE_VARIABLE

logger = logging.getLogger(__name__)

# Further apart than SGLang's threshold of 10, so chat takes memory from batch work if it must.
CHAT_PRIORITY, BATCH_PRIORITY = 20, 0
_PROBE_SECONDS = 10
_LONGEST_BACKOFF = 60
_KEEP_ALIVE_SECONDS = 60
# A CPU takes seconds over a long prompt. Streams go on between its chunks.
_CPU_OPTIONS = {"chunked_prefill_size": 512, "prefill_decode_interval": 6}


@dataclass(frozen=True)
class Capacity:
    """What a started engine says of itself."""

    context_tokens: int
    kv_token_bytes: int
    running_requests: int


class Supervisor:
    def __init__(self, model: Model, folder: Path, settings: Settings):
        self.on_restart: Callable[[], None] = lambda: None
        self.capacity: Capacity | None = None
        self.ready = asyncio.Event()
        self.replica: Replica | None = None
        self._session: aiohttp.ClientSession | None = None
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._folder, self._settings = folder, settings
        self._options = {
            **profile_options(model.profile),
            "trust_remote_code": settings.trust_remote_code,
            # Otherwise each chunk costs the engine as much as the answer so far.
            "incremental_streaming_output": True,
            **({} if has_gpu() else _CPU_OPTIONS),
            **settings.engine_options,
            "enable_cache_report": True,
            "enable_priority_scheduling": True,
            "default_priority_value": CHAT_PRIORITY,
            "enable_metrics": True,
        }
        self._env = {
            PACE_VARIABLE: "1",
            "SGLANG_MAX_NEW_TOKENS_LIMIT": str(settings.max_tokens),
            "SGLANG_HEALTH_CHECK_TIMEOUT": str(settings.stall_seconds),
            # How often it looks whether a waiting client has gone.
            "SGLANG_REQUEST_STATE_WAIT_TIMEOUT": "1",
            # We must be the one to close an idle connection, or a request could meet the closing.
            "SGLANG_TIMEOUT_KEEP_ALIVE": str(2 * _KEEP_ALIVE_SECONDS),
        }

    async def run(self) -> None:
        """Runs until it is cancelled. Raises if the first engine does not start."""
        backoff = 0
        while True:
            started = time.monotonic()
            try:
                await self._run_one_replica()
            except (EngineError, OSError) as error:
                if self.capacity is None:
                    raise
                logger.error("Restarting: %s", error)
            self.on_restart()
            if time.monotonic() - started > _LONGEST_BACKOFF:
                backoff = 0
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff + 1, _LONGEST_BACKOFF)

    def require_ready(self) -> None:
        if not self.ready.is_set():
            raise EngineError("the engine is starting; try again when /ready answers")

    @contextlib.asynccontextmanager
    async def chat(self, body: bytes) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which aborts the request in the engine."""
        self.require_ready()
        assert self._session
        headers = {"Content-Type": "application/json"}
        with engine_faults():
            response = await self._session.post("/v1/chat/completions", data=body, headers=headers)
        self._responses.add(response)
        async with response:
            yield response

    async def metrics(self) -> str:
        """The engine's own metrics, or nothing while it does not answer."""
        with contextlib.suppress(EngineError), engine_faults():
            if self._session:
                timeout = aiohttp.ClientTimeout(5)
                async with self._session.get("/metrics", timeout=timeout) as response:
                    return await response.text() if response.ok else ""
        return ""

    async def _run_one_replica(self) -> None:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)
        replica = Replica(self._folder, self._options, self._env, self._settings.data_dir)
        session = aiohttp.ClientSession(
            replica.url,
            headers={**replica.headers, "Accept-Encoding": "identity"},
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
        )
        self.replica, self._session = replica, session
        watch = asyncio.create_task(self._start_and_watch(session))
        try:
            while replica.process.poll() is None and not watch.done():
                await asyncio.wait([watch], timeout=0.1)
            if watch.done() and isinstance(refusal := watch.exception(), EngineError):
                raise refusal
            raise replica.failure()
        finally:
            self.ready.clear()
            self._session = None
            watch.cancel()
            replica.stop()
            # Closing the session alone would leave their readers waiting for ever.
            for response in list(self._responses):
                response.close()
            await session.close()

    async def _start_and_watch(self, session: aiohttp.ClientSession) -> None:
        while not (model := await _served_model(session)):
            await asyncio.sleep(0.05)
        await self._warm_up(session)
        # SGLang's own call comes before it listens, when it skips its warm-up.
        (await session.post("/freeze_gc")).release()
        async with session.get("/server_info") as response:
            info = await response.json()
        families = text_string_to_metric_families(await self.metrics())
        token = next(family for family in families if family.name == "lookaway_kv_token_bytes")
        self.capacity = Capacity(
            min(model["max_model_len"], info["max_req_input_len"]),
            int(token.samples[0].value),
            sum(rank["effective_max_running_requests_per_dp"] for rank in info["internal_states"]),
        )
        self.ready.set()

        # Any output passes this check, so a busy engine is not taken for a dead one.
        timeout = aiohttp.ClientTimeout(self._settings.stall_seconds + 2)
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.sleep(min(_PROBE_SECONDS, self._settings.stall_seconds))
                async with session.get("/health_generate", timeout=timeout) as response:
                    if not response.ok:
                        break
        raise EngineError(f"the engine was silent for {self._settings.stall_seconds} s")

    async def _warm_up(self, session: aiohttp.ClientSession) -> None:
        """Loads the decode kernel, and proves that this set-up can serve the default policy."""
        request = {
            "model": "default",
            "messages": [{"role": "user", "content": "Hello"}],
            "max_tokens": 2,
            "ignore_eos": True,
            "custom_params": {"vision": self._settings.policy},
            "return_meta_info": True,
        }
        async with session.post("/v1/chat/completions", json=request) as response:
            reply = await response.json()
        if not response.ok:
            raise EngineError(f"the engine cannot answer: {reply['message']}")
        if "vision" not in reply["choices"][0]["meta_info"]:
            raise EngineError(WITHOUT_PLUGIN)


async def _served_model(session: aiohttp.ClientSession) -> dict[str, Any] | None:
    with contextlib.suppress(aiohttp.ClientError):
        async with session.get("/v1/models", raise_for_status=True) as response:
            return (await response.json())["data"][0]
    return None


@contextlib.contextmanager
def engine_faults() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError):
        raise EngineError("the engine stopped before the answer was whole; send it again") from None
