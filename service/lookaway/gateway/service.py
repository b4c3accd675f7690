"""One chat request's way from its body to its reply. Knows no HTTP server."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import NamedTuple

import aiohttp

from lookaway.control_tokens import ControlTokens
from lookaway.errors import EngineError, LookawayError
from lookaway.gateway.error_replies import body_of
from lookaway.gateway.metrics import Metrics, Observation
from lookaway.gateway.queue import Place, Queue
from lookaway.gateway.replies import Json, raise_for_refusal, streamed_reply, to_event, whole_reply
from lookaway.gateway.schema import ChatRequest, parse
from lookaway.gateway.translate import Translator
from lookaway.memory import available_memory
from lookaway.models import Model
from lookaway.settings import Settings
from lookaway.supervisor import BATCH_PRIORITY, CHAT_PRIORITY, Supervisor


class Lane(NamedTuple):
    """Chat and batch work each have their own, so that chat never waits behind a batch."""

    queue: Queue
    translator: Translator


class ChatService:
    def __init__(self, model: Model, folder: Path, settings: Settings, engine: Supervisor):
        self.model, self.settings, self.engine = model, settings, engine
        self.draining = False
        tokens = ControlTokens(folder)
        memory = max(available_memory() // 4, 2 * settings.max_body_bytes)
        self.queue = queue = Queue(settings.max_requests, memory)
        self.chat = Lane(queue, Translator(model, tokens, settings, CHAT_PRIORITY))
        # The worker bounds the number of its requests.
        self.batch = Lane(
            Queue(sys.maxsize, memory), Translator(model, tokens, settings, BATCH_PRIORITY)
        )
        self.metrics = metrics = Metrics()
        for name, meaning, read in (
            ("open_requests", "Requests under way, at any stage.", lambda: queue.requests),
            ("queued_requests", "Requests that wait in the gateway.", lambda: queue.waiting),
            ("engine_up", "Whether the engine can answer.", engine.ready.is_set),
        ):
            metrics.gauge(name, meaning).set_function(read)
        engine.on_restart = metrics.engine_restarts.inc

    def require_ready(self) -> None:
        if self.draining:
            raise EngineError("the service is shutting down; try again, or use another instance")
        self.engine.require_ready()

    async def answer(
        self, upload: AsyncIterator[bytes], tenant: str, held: AsyncExitStack
    ) -> Json | AsyncIterator[bytes]:
        """A whole reply, or a stream's events. Closing `held` ends the request at any stage."""
        observation = held.enter_context(self.metrics.observe())
        self.require_ready()
        place = held.enter_context(self.queue.admit())
        request = parse(ChatRequest, await place.read(upload))
        body = await self._wait_for_turn(request, tenant, self.chat, place, observation, held)
        response = await self._send(body, held)
        if not request.stream:
            return await whole_reply(response, observation)
        with_usage = bool(request.stream_options and request.stream_options.include_usage)
        events = streamed_reply(response, observation, request.n or 1, with_usage)
        await held.enter_async_context(aclosing(events))
        # An error that comes first can still be the HTTP status.
        return _with_errors_as_events(await anext(events), events, observation)

    async def complete(
        self,
        request: ChatRequest,
        tenant: str,
        lane: Lane,
        place: Place,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Json:
        """The whole reply, for a caller inside the service that has a place in the lane."""
        async with AsyncExitStack() as held:
            observation = held.enter_context(self.metrics.observe())
            self.engine.require_ready()
            body = await self._wait_for_turn(request, tenant, lane, place, observation, held)
            on_sent()
            return await whole_reply(await self._send(body, held), observation)

    async def _wait_for_turn(
        self,
        request: ChatRequest,
        tenant: str,
        lane: Lane,
        place: Place,
        observation: Observation,
        held: AsyncExitStack,
    ) -> bytes:
        observation.start()
        option = request.option(self.settings.policy)
        observation.policy = option.policy
        assert self.engine.capacity
        lane.translator.check(request, self.engine.capacity.context_tokens)
        place.take(requests=(request.n or 1) - 1)
        translated = await lane.translator.translate(request, option, tenant, place)
        request.messages.clear()  # The translation alone waits in the queue.
        await held.enter_async_context(lane.queue.turn(translated.image_bytes))
        return translated.body

    async def _send(self, body: bytes, held: AsyncExitStack) -> aiohttp.ClientResponse:
        response = await held.enter_async_context(self.engine.chat(body))
        await raise_for_refusal(response)
        return response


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
