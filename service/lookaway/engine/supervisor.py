"""Keeps one replica alive, and admits requests to it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, NoReturn

import aiohttp
from prometheus_client.metrics_core import GaugeMetricFamily

from lookaway.core.errors import EngineError
from lookaway.core.settings import Settings
from lookaway.engine.endings import why_it_ended
from lookaway.engine.image_budget import image_budgets
from lookaway.engine.interface import (
    CHAT_PRIORITY,
    KEEP_ALIVE_SECONDS,
    Assignment,
    Capacity,
    Engines,
    Footprint,
    engine_faults,
)
from lookaway.engine.kv_load import kv_load
from lookaway.engine.metrics import conform
from lookaway.engine.replica import WITHOUT_PLUGIN, Replica, profile_options
from lookaway.models.model import Model, has_gpu
from lookaway.protocol.prometheus import Exposition, expose
from lookaway.system.memory import require_memory
from lookaway.system.restarts import keep_running
from radix_ext.settings import PACE_VARIABLE

_PROBE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60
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
        self._assignment: Assignment | None = None
        self._assigned: dict[object, Footprint] = {}
        """In the order of their arrival."""
        self._load = 0.0
        self._image_budgets = image_budgets(settings)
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
        return self._assignment.address.url if self._assignment else None

    async def run(self) -> None:
        """Raises if the first engine does not start."""
        await keep_running(self._run_until_failure, _LONGEST_PAUSE_SECONDS)

    async def _run_until_failure(self) -> str:
        try:
            await self.run_one_replica()
        except (EngineError, OSError) as error:
            if self.capacity is None:
                raise
            self.on_restart()
            return str(error)

    async def run_one_replica(self) -> NoReturn:
        """Raises why it died or stalled."""
        replica = Replica(
            self._folder, self._options, self._env, self._settings.data_dir, self._host
        )
        self._assignment = assignment = Assignment(
            replica.address, asyncio.get_running_loop().create_future()
        )
        watch = asyncio.create_task(self._start_and_watch(replica))
        try:
            while replica.process.poll() is None and not watch.done():
                await asyncio.wait([watch], timeout=0.1)
            raise await why_it_ended(replica, watch.exception() if watch.done() else None)
        finally:
            self.replicas = 0
            assignment.lost.set_result(None)
            watch.cancel()
            replica.stop()

    async def until_ready(self) -> None:
        while not self.replicas:
            await asyncio.sleep(0.02)

    def must_wait(self, footprint: Footprint) -> bool:
        return self._image_budgets[footprint.priority].must_wait(footprint)

    @contextlib.asynccontextmanager
    async def assign(self, footprint: Footprint) -> AsyncIterator[Assignment]:
        self._assigned[key := object()] = footprint
        try:
            async with self._image_budgets[footprint.priority].reserve(footprint):
                self.require_ready()
                assert self._assignment
                yield self._assignment
        finally:
            del self._assigned[key]

    async def load(self) -> float:
        """While the engine does not answer, the last value stands."""
        with contextlib.suppress(EngineError), engine_faults():
            self.require_ready()
            assert self.capacity
            async with self._call("GET", "/v1/loads?include=core", **_READING) as reply:
                ranks = (await reply.json())["loads"]
            self._load = kv_load(
                ranks, list(self._assigned.values()), self._waiting(), self.capacity
            )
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

    def _waiting(self) -> list[Footprint]:
        return [
            footprint for budget in self._image_budgets.values() for footprint in budget.waiting
        ]

    def _call(
        self, method: str, path: str, **options: Any
    ) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        assert self._assignment
        address = self._assignment.address
        return self.session.request(method, address.url + path, headers=address.headers, **options)

    async def _engine_metrics(self) -> str:
        with contextlib.suppress(EngineError), engine_faults():
            async with self._call("GET", "/metrics", **_READING) as response:
                return await response.text()
        return ""

    async def _start_and_watch(self, replica: Replica) -> None:
        while not (model := await self._served_model()):
            await asyncio.sleep(0.05)
        await self._warm_up()
        # SGLang's own call comes before it listens, when it skips its warm-up.
        async with self._call("POST", "/freeze_gc"):
            pass
        # The plugin seals the log on this call.
        level = {"log_level": "warning"}
        async with self._call("POST", "/configure_logging", json=level, raise_for_status=True):
            pass
        async with self._call("GET", "/server_info", raise_for_status=True) as response:
            info = await response.json()
        async with self._call("GET", "/metrics", raise_for_status=True) as response:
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
                replica.note_alive()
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
