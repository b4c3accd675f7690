"""Checks a client's request against the limits, and writes the one that the engine gets."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from lookaway.completion.footprint import estimate_footprint
from lookaway.completion.image_intake import ImageIntake
from lookaway.completion.limiter import Reservation
from lookaway.core.errors import ImageError, LookawayError, ModelError, too_large
from lookaway.core.settings import Settings
from lookaway.engine.interface import Footprint
from lookaway.models.control_tokens import ControlTokens
from lookaway.models.model import Model
from lookaway.protocol.chat import ChatRequest, ImagePart, ImageUrl, Message, TextPart
from radix_ext.policy.option import VisionOption

MAX_CHARACTERS_A_TOKEN = 10
"""Text past this many for each token of the context is refused without tokenising it."""


@dataclass(frozen=True)
class EngineRequest:
    body: bytes
    footprint: Footprint


class Translator:
    def __init__(
        self, model: Model, control_tokens: ControlTokens, settings: Settings, priority: int
    ):
        self._model, self._settings, self._priority = model, settings, priority
        parser = settings.engine_options.get("tool_call_parser", model.profile.tool_call_parser)
        self._calls_tools = bool(parser)
        self._control_tokens = control_tokens
        self._images = ImageIntake(model.profile.max_pixels, settings.image_hosts)

    def require_model(self, name: str) -> None:
        if name not in ("default", self._model.name):
            raise ModelError(
                f"that model is not served; ask for {self._model.name} or default", "model"
            )

    def check(self, request: ChatRequest, context_tokens: int) -> None:
        self.require_model(request.model)
        settings = self._settings
        for param in ("max_tokens", "max_completion_tokens", "min_tokens"):
            if (getattr(request, param) or 0) > settings.max_tokens:
                raise LookawayError(f"{param}: give at most {settings.max_tokens}", param)
        if (request.n or 1) > settings.max_requests:
            raise LookawayError(f"n: give at most {settings.max_requests}", "n")
        if (count := sum(1 for _ in _images(request))) > settings.max_images:
            raise LookawayError(
                f"messages: there are {count} images; send at most {settings.max_images}",
                "messages",
            )
        if request.tools and request.tool_choice != "none" and not self._calls_tools:
            raise LookawayError(
                f"tools: {self._model.profile.name} has no tool_call_parser; leave the tools out",
                "tools",
            )
        for index, message in enumerate(request.messages):
            _check_content(message, f"messages[{index}].content")

        room = MAX_CHARACTERS_A_TOKEN * context_tokens
        for param, text in _texts(request):
            if (room := room - len(text)) < 0:
                raise LookawayError(
                    f"the text is too long for the context of {context_tokens} tokens; shorten it",
                    param,
                )
            self._control_tokens.refuse(text, param)

    async def translate(
        self, request: ChatRequest, option: VisionOption, tenant: str, reservation: Reservation
    ) -> EngineRequest:
        """Replaces the request's images with ours."""
        settings, profile = self._settings, self._model.profile

        def count_download(size: int) -> None:
            reservation.take(body_bytes=size)
            if reservation.body_bytes > settings.max_body_bytes:
                raise too_large(settings.max_body_mib)

        images = []
        for param, source in _images(request):
            try:
                image = await self._images.prepare(source, param, tenant, count_download)
            except ImageError as error:
                raise ImageError(str(error), param) from None
            source.url, source.detail = image.url, None
            # A profile has processor options where the processor enlarges images.
            enlarged = image._replace(pixels=profile.max_pixels)
            images.append(enlarged if profile.processor_options else image)

        fields = request.model_dump(exclude_none=True)
        for message in fields["messages"]:
            if message["role"] == "developer":  # OpenAI's newer name, which templates do not know.
                message["role"] = "system"
        fields["model"] = self._model.name.replace(":", "_")  # After a colon SGLang sees a LoRA.
        fields["custom_params"] = {"vision": option.given}
        fields |= {"cache_salt": tenant or None, "priority": self._priority}
        if request.stream:
            fields["stream_options"] = fields.get("stream_options", {}) | {"include_usage": True}
        else:
            fields["return_meta_info"] = True
        body = msgspec.json.encode(fields)
        reservation.take(body_bytes=len(body) - reservation.body_bytes)
        footprint = estimate_footprint(request, images, self._priority, tenant, settings.on_ray)
        return EngineRequest(body, footprint)


def _check_content(message: Message, param: str) -> None:
    if message.role == "user" and not message.content:
        raise LookawayError(f"{param}: a user's message is empty; give text or an image", param)
    if message.role != "user" and any(isinstance(part, ImagePart) for part in message.parts):
        raise LookawayError(f"{param}: only a user's message can hold images; move them", param)


def _images(request: ChatRequest) -> Iterator[tuple[str, ImageUrl]]:
    for turn, message in enumerate(request.messages):
        for index, part in enumerate(message.parts):
            if isinstance(part, ImagePart):
                yield f"messages[{turn}].content[{index}]", part.image_url


def _texts(request: ChatRequest) -> Iterator[tuple[str, str]]:
    """All that a template or a grammar will read, joined as it will be there."""
    for turn, message in enumerate(request.messages):
        param = f"messages[{turn}]"
        yield param, "".join(part.text for part in message.parts if isinstance(part, TextPart))
        yield param, f"{message.reasoning_content or ''} {message.name} {message.tool_call_id}"
        for call in message.tool_calls or ():
            yield param, f"{call.id} {call.function.name} {_unescaped(call.function.arguments)}"
    others = {"tools", "tool_choice", "response_format", "regex", "ebnf", "reasoning_effort"}
    for param, value in request.model_dump(include=others, exclude_none=True).items():
        yield param, msgspec.json.encode(value).decode()


def _unescaped(arguments: str) -> str:
    """SGLang parses a call's arguments for the template, which undoes their escapes."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    return arguments
