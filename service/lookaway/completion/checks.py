"""Checks a client's request against the limits, before any of its images is read."""

from collections.abc import Iterator

import msgspec

from lookaway.completion.messages import whole_arguments
from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from lookaway.models.control_tokens import ControlTokens
from lookaway.protocol.chat import ChatRequest, ImagePart, ImageUrl, Message, TextPart

MAX_CHARACTERS_A_TOKEN = 10
"""Text past this many for each token of the context is refused without tokenising it."""


def check_limits(request: ChatRequest, settings: Settings) -> None:
    for param in ("max_tokens", "max_completion_tokens", "min_tokens"):
        if (getattr(request, param) or 0) > settings.max_tokens:
            raise LookawayError(f"{param}: give at most {settings.max_tokens}", param)
    if (request.n or 1) > settings.max_requests:
        raise LookawayError(f"n: give at most {settings.max_requests}", "n")
    if (count := sum(1 for _ in images_of(request))) > settings.max_images:
        raise LookawayError(
            f"messages: there are {count} images; send at most {settings.max_images}", "messages"
        )
    for index, message in enumerate(request.messages):
        _check_content(message, f"messages[{index}].content")


def check_texts(request: ChatRequest, context_tokens: int, control_tokens: ControlTokens) -> None:
    """Also completes the arguments of tool calls that were cut off."""
    room = MAX_CHARACTERS_A_TOKEN * context_tokens
    for param, text in _texts(request):
        if (room := room - len(text)) < 0:
            raise LookawayError(
                f"the text is too long for the context of {context_tokens} tokens; shorten it",
                param,
            )
        control_tokens.refuse(text, param)
    for turn, message in enumerate(request.messages):
        for call in message.tool_calls or ():
            call.function.arguments = whole_arguments(call.function.arguments)
            # Again, now that their escapes are undone, as they will be in the prompt.
            control_tokens.refuse(call.function.arguments, f"messages[{turn}]")


def images_of(request: ChatRequest) -> Iterator[tuple[str, ImageUrl]]:
    for turn, message in enumerate(request.messages):
        for index, part in enumerate(message.parts):
            if isinstance(part, ImagePart):
                yield f"messages[{turn}].content[{index}]", part.image_url


def _check_content(message: Message, param: str) -> None:
    if message.role == "user" and not message.content:
        raise LookawayError(f"{param}: a user's message is empty; give text or an image", param)
    if message.role != "user" and any(isinstance(part, ImagePart) for part in message.parts):
        raise LookawayError(f"{param}: only a user's message can hold images; move them", param)


def _texts(request: ChatRequest) -> Iterator[tuple[str, str]]:
    """All that a template or a grammar will read, joined as it will be there."""
    for turn, message in enumerate(request.messages):
        param = f"messages[{turn}]"
        yield param, "".join(part.text for part in message.parts if isinstance(part, TextPart))
        yield param, f"{message.reasoning_content or ''} {message.name} {message.tool_call_id}"
        for call in message.tool_calls or ():
            yield param, f"{call.id} {call.function.name} {call.function.arguments}"
    others = {"tools", "tool_choice", "response_format", "regex", "ebnf", "reasoning_effort"}
    for param, value in request.model_dump(include=others, exclude_none=True).items():
        yield param, msgspec.json.encode(value).decode()
