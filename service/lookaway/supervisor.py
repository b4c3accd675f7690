"""Keeps one replica alive, and seats requests in it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from prometheus_client.metrics_core import GaugeMetricFamily

from lookaway.engine_metrics import conform
from lookaway.engines import (
    BATCH_PRIORITY,
    CHAT_PRIORITY,
    KEEP_ALIVE_SECONDS,
    Capacity,
    Demand,
    Engines,
    Seat,
    engine_faults,
)
from lookaway.errors import EngineError
from lookaway.exposition import Exposition, expose
from lookaway.load import kv_load
from lookaway.memory import queue_memory, require_memory
from lookaway.models import Model, has_gpu
from lookaway.replica import WITHOUT_PLUGIN, Replica, profile_options
from lookaway.settings import Settings
from lookaway.turns import Turns
from radix_ext.settings import PACE_VARIABLE

logger = logging.getLogger(__name__)

_PROBE_SECONDS = 10
_LONGEST_BACKOFF = 60
_READING = {"timeout": aiohttp.ClientTimeout(5), "raise_for_status": True}
# A CPU takes seconds over a long prompt. Streams go on between its chunks.
_CPU_OPTIONS = {"chunked_prefill_size": 512, "prefill_decode_interval": 6}


class Supervisor(Engines):
    def __init__(self, model: Model, settings: Settings, host: str = "127.0.0.1"):
        """Downloads the model. `host` is where the gateways reach the replica."""
        super().__init__()
        self._settings, self._host = settings, host
        self._default_option = model.default_option(settings.policy)
        self._folder = model.fetch(settings.trust_remote_code)
        if not has_gpu():
            require_memory(self._folder)
        self._seat: Seat | None = None
        self._seated: dict[object, Demand] = {}
        """In the order of their arrival."""
        self._load = 0.0
        # Apart, so that chat never waits behind a batch.
        self._turns = {
            p: Turns(queue_memory(settings.max_body_bytes)) for p in (CHAT_PRIORITY, BATCH_PRIORITY)
        }
        self._options = {
            **profile_options(model.profile),
            "trust_remote_code": settings.trust_remote_code,
            "tp_size": settings.tensor_parallel,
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
            "SGLANG_TIMEOUT_KEEP_ALIVE": str(2 * KEEP_ALIVE_SECONDS),
        }

    @property
    def url(self) -> str | None:
        return self._seat.address.url if self._seat else None

    async def run(self) -> None:
        """Raises if the first engine does not start."""
        backoff = 0
        while True:
            started = time.monotonic()
            try:
                await self.run_one_replica()
            except (EngineError, OSError) as error:
                if self.capacity is None:
                    raise
                logger.error("Restarting: %s", error)
            self.on_restart()
            if time.monotonic() - started > _LONGEST_BACKOFF:
                backoff = 0
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff + 1, _LONGEST_BACKOFF)

    async def run_one_replica(self) -> None:
        """Raises why it died or stalled."""
        replica = Replica(
            self._folder, self._options, self._env, self._settings.data_dir, self._host
        )
        self._seat = seat = Seat(replica.address, asyncio.get_running_loop().create_future())
        watch = asyncio.create_task(self._start_and_watch())
        try:
            while replica.process.poll() is None and not watch.done():
                await asyncio.wait([watch], timeout=0.1)
            if watch.done() and isinstance(refusal := watch.exception(), EngineError):
                raise refusal
            raise replica.failure()
        finally:
            self.replicas = 0
            seat.lost.set_result(None)
            watch.cancel()
            replica.stop()

    async def until_ready(self) -> None:
        while not self.replicas:
            await asyncio.sleep(0.02)

    def must_wait(self, demand: Demand) -> bool:
        return self._turns[demand.priority].must_wait(demand)

    @contextlib.asynccontextmanager
    async def seat(self, demand: Demand) -> AsyncIterator[Seat]:
        self._seated[key := object()] = demand
        try:
            async with self._turns[demand.priority].turn(demand):
                self.require_ready()
                assert self._seat
                yield self._seat
        finally:
            del self._seated[key]

    async def load(self) -> float:
        """While the engine does not answer, the last value stands."""
        with contextlib.suppress(EngineError), engine_faults():
            self.require_ready()
            assert self.capacity
            async with self._call("GET", "/v1/loads?include=core", **_READING) as reply:
                ranks = (await reply.json())["loads"]
            self._load = kv_load(ranks, list(self._seated.values()), self._waiting(), self.capacity)
        return self._load

    async def metrics(self, **labels: str) -> Exposition:
        own = [
            GaugeMetricFamily(
                "lookaway_kv_load", "KV held and queued, as a share of the pool.", await self.load()
            ),
            GaugeMetricFamily(
                "lookaway_queued_requests",
                "Requests that wait for the engine's host memory.",
                len(self._waiting()),
            ),
        ]
        text = await self._engine_metrics() if self.replicas else ""
        return await asyncio.to_thread(lambda: expose([*own, *conform(text)], labels))

    def _waiting(self) -> list[Demand]:
        return [demand for turns in self._turns.values() for demand in turns.waiting]

    def _call(
        self, method: str, path: str, **options: Any
    ) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        assert self._seat
        address = self._seat.address
        return self.session.request(method, address.url + path, headers=address.headers, **options)

    async def _engine_metrics(self) -> str:
        with contextlib.suppress(EngineError), engine_faults():
            async with self._call("GET", "/metrics", **_READING) as response:
                return await response.text()
        return ""

    async def _start_and_watch(self) -> None:
        while not (model := await self._served_model()):
            await asyncio.sleep(0.05)
        await self._warm_up()
        # SGLang's own call comes before it listens, when it skips its warm-up.
        async with self._call("POST", "/freeze_gc"):
            pass
        async with self._call("GET", "/server_info") as response:
            info = await response.json()
        async with self._call("GET", "/metrics") as response:
            families = {family.name: family for family in conform(await response.text())}
        ranks = info["internal_states"]
        self.capacity = Capacity(
            min(model["max_model_len"], info["max_req_input_len"]),
            info["max_total_num_tokens"] * len(ranks),
            int(families["lookaway_kv_token_bytes"].samples[0].value),
            sum(rank["effective_max_running_requests_per_dp"] for rank in ranks),
        )
        self.replicas = 1

        # Any output passes this check, so a busy engine is not taken for a dead one.
        timeout = aiohttp.ClientTimeout(self._settings.stall_seconds + 2)
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.sleep(min(_PROBE_SECONDS, self._settings.stall_seconds))
                async with self._call("GET", "/health_generate", timeout=timeout) as response:
                    if not response.ok:
                        break
        raise EngineError(f"the engine was silent for {self._settings.stall_seconds} s")

    async def _served_model(self) -> dict[str, Any] | None:
        with contextlib.suppress(aiohttp.ClientError):
            async with self._call("GET", "/v1/models", raise_for_status=True) as reply:
                return (await reply.json())["data"][0]
        return None

    async def _warm_up(self) -> None:
        """Loads the decode kernel, and proves that this set-up can serve the default policy."""
        request = {
            "model": "default",
            "messages": [{"role": "user", "content": "Hello"}],
            "max_tokens": 2,
            "ignore_eos": True,
            "custom_params": {"vision": self._default_option},
            "return_meta_info": True,
        }
        async with self._call("POST", "/v1/chat/completions", json=request) as response:
            reply = await response.json()
        if not response.ok:
            raise EngineError(f"the engine cannot answer: {reply['message']}")
        if "vision" not in reply["choices"][0]["meta_info"]:
            raise EngineError(WITHOUT_PLUGIN)
