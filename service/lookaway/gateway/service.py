"""One chat request's way from its body to its reply. Knows no HTTP server."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from lookaway.errors import EngineError, LookawayError
from lookaway.gateway.error_replies import body_of
from lookaway.gateway.metrics import Metrics, Observation
from lookaway.gateway.queue import Place, Queue
from lookaway.gateway.replies import Json, raise_for_refusal, streamed_reply, to_event, whole_reply
from lookaway.gateway.schema import ChatRequest, parse_request
from lookaway.gateway.translate import Translator
from lookaway.memory import available_memory
from lookaway.models import Model
from lookaway.settings import Settings
from lookaway.supervisor import Supervisor


class ChatService:
    def __init__(self, model: Model, folder: Path, settings: Settings, engine: Supervisor):
        self.model, self.settings, self.engine = model, settings, engine
        self.draining = False
        self.translator = Translator(model, folder, settings)
        memory = max(available_memory() // 4, 2 * settings.max_body_bytes)
        self.queue = queue = Queue(settings.max_requests, memory)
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
        request = await self._read(upload, place)
        observation.start()
        option = request.option(self.settings.policy)
        observation.policy, choices = option.policy, request.n or 1
        assert self.engine.capacity
        self.translator.check(request, self.engine.capacity.context_tokens)
        place.take(requests=choices - 1)
        translated = await self.translator.translate(request, option, tenant, place)
        request.messages.clear()  # The translation alone waits in the queue.

        await held.enter_async_context(self.queue.turn(translated.image_bytes))
        response = await held.enter_async_context(self.engine.chat(translated.body))
        await raise_for_refusal(response)
        if not request.stream:
            return await whole_reply(response, observation)
        with_usage = bool(request.stream_options and request.stream_options.include_usage)
        events = streamed_reply(response, observation, choices, with_usage)
        await held.enter_async_context(aclosing(events))
        # An error that comes first can still be the HTTP status.
        return _with_errors_as_events(await anext(events), events, observation)

    async def _read(self, upload: AsyncIterator[bytes], place: Place) -> ChatRequest:
        body = bytearray()
        async for piece in upload:
            place.take(body_bytes=len(piece))
            body += piece
        return parse_request(body)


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
