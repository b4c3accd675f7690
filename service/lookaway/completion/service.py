"""One chat request's way from its body to its reply. Knows no HTTP server."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from typing import NamedTuple

import aiohttp
from pydantic import BaseModel

from lookaway.completion.limiter import Limiter, Reservation
from lookaway.completion.metrics import Metrics, Observation
from lookaway.completion.replies import raise_for_refusal, streamed_reply, whole_reply
from lookaway.completion.translate import EngineRequest, PromptRules, Translator
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.json_type import Json
from lookaway.core.settings import Settings
from lookaway.engine.interface import BATCH_PRIORITY, CHAT_PRIORITY, Engines
from lookaway.models.model import Model
from lookaway.protocol.chat import ChatRequest
from lookaway.protocol.error_replies import body_of
from lookaway.protocol.events import to_event
from lookaway.protocol.parsing import parse
from lookaway.system.loop_time import LoopTime
from lookaway.system.memory import queue_memory


class Lane(NamedTuple):
    """Chat and batch work each have their own, so that chat never waits behind a batch."""

    name: str
    limiter: Limiter
    translator: Translator


class ChatService:
    def __init__(self, model: Model, settings: Settings, engines: Engines):
        self.model, self.settings, self.engines = model, settings, engines
        self.draining = False
        self._default_option = model.default_option(settings.policy)
        self._loop_time = LoopTime()
        rules = PromptRules(model, settings)
        memory = queue_memory(settings)
        self.limiter = limiter = Limiter(settings.max_requests, memory)
        self.chat = Lane("chat", limiter, Translator(model, rules, settings, CHAT_PRIORITY))
        # The worker bounds the number of its requests.
        self.batch = Lane(
            "batch",
            Limiter(sys.maxsize, memory),
            Translator(model, rules, settings, BATCH_PRIORITY),
        )
        self.metrics = metrics = Metrics()
        for name, meaning, read in (
            ("open_requests", "Requests under way, at any stage.", lambda: limiter.requests),
            ("engine_up", "Whether an engine can answer.", lambda: engines.replicas > 0),
            ("replicas", "Replicas that can answer.", lambda: engines.replicas),
        ):
            metrics.gauge(name, meaning).set_function(read)
        engines.on_restart = metrics.engine_restarts.inc

    def require_ready(self) -> None:
        if self.draining:
            raise EngineError("the service is shutting down; try again, or use another instance")
        self.engines.require_ready()

    async def parse[Schema: BaseModel](
        self, schema: type[Schema], body: bytes | bytearray, tenant: str
    ) -> Schema:
        """Within the tenant's share of the event loop."""
        async with self._loop_time.step(tenant):
            return parse(schema, body)

    async def answer(
        self, upload: AsyncIterator[bytes], tenant: str, held: AsyncExitStack
    ) -> Json | AsyncIterator[bytes]:
        """A whole reply, or a stream's events. Closing `held` ends the request at any stage."""
        observation = held.enter_context(self.metrics.observe(self.chat.name))
        self.require_ready()
        reservation = held.enter_context(self.limiter.admit(tenant))
        request = await self.parse(ChatRequest, await reservation.read(upload), tenant)
        translated = await self._translate(request, tenant, self.chat, reservation, observation)
        if not request.stream:
            return await self._whole(translated, observation)
        with_usage = bool(request.stream_options and request.stream_options.include_usage)

        async def start_stream(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
            events = streamed_reply(response, observation, request.n or 1, with_usage)
            await held.enter_async_context(aclosing(events))
            # An error that comes first can still be retried, or be the HTTP status.
            return _with_errors_as_events(await anext(events), events, observation)

        return await self._send(translated, start_stream, held)

    async def complete(
        self,
        request: ChatRequest,
        tenant: str,
        lane: Lane,
        reservation: Reservation,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Json:
        """The whole reply, for a caller inside the service that has a reservation."""
        with self.metrics.observe(lane.name) as observation:
            self.engines.require_ready()
            translated = await self._translate(request, tenant, lane, reservation, observation)
            return await self._whole(translated, observation, on_sent)

    async def _whole(
        self,
        request: EngineRequest,
        observation: Observation,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Json:
        async with AsyncExitStack() as held:
            read = partial(whole_reply, observation=observation)
            return await self._send(request, read, held, on_sent)

    async def _translate(
        self,
        request: ChatRequest,
        tenant: str,
        lane: Lane,
        reservation: Reservation,
        observation: Observation,
    ) -> EngineRequest:
        observation.start()
        assert self.engines.capacity
        translator, context_tokens = lane.translator, self.engines.capacity.context_tokens
        async with self._loop_time.step(tenant):
            option = request.option(self._default_option)
            observation.policy = option.policy
            translator.check(request, context_tokens)
        reservation.take(requests=(request.n or 1) - 1)
        images = await translator.prepare_images(request, context_tokens, tenant, reservation)
        async with self._loop_time.step(tenant):
            translated = translator.translate(request, images, option, tenant)
        reservation.take(body_bytes=len(translated.body) - reservation.body_bytes)
        request.messages.clear()  # The translation alone waits for a replica.
        return translated

    async def _send[Reply](
        self,
        request: EngineRequest,
        read: Callable[[aiohttp.ClientResponse], Awaitable[Reply]],
        held: AsyncExitStack,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Reply:
        """Until `read` returns, the client has seen nothing, and another replica can take over."""

        async def attempt() -> Reply:
            async with AsyncExitStack() as tried:
                assignment = await tried.enter_async_context(self.engines.assign(request.footprint))
                on_sent()
                response = await tried.enter_async_context(
                    self.engines.chat(assignment, request.body)
                )
                await raise_for_refusal(response)
                reply = await read(response)
                held.push_async_exit(tried.pop_all())
                return reply

        for _ in range(self.engines.attempts - 1):
            with suppress(EngineError):
                return await attempt()
            self.metrics.retries.inc()
        return await attempt()


async def _with_errors_as_events(
    first: bytes, rest: AsyncIterator[bytes], observation: Observation
) -> AsyncIterator[bytes]:
    yield first
    try:
        async for events in rest:
            yield events
    except LookawayError as error:
        observation.status = error.status
        yield to_event(body_of(error))
