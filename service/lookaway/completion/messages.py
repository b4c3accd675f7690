"""Rewrites what a model's chat template would drop or refuse, so that the model reads all of it."""

from contextlib import suppress
from itertools import takewhile

import msgspec
from pydantic_core import from_json

from lookaway.core.json_type import Json
from lookaway.models.chat_template import TemplateShows


def whole_arguments(arguments: str | None) -> str:
    """A JSON object, as SGLang demands, with as much of a cut-off call as was written."""
    if not arguments or arguments.isspace():
        return "{}"
    with suppress(ValueError):
        read = from_json(arguments, allow_partial="trailing-strings", allow_inf_nan=False)
        if isinstance(read, dict):
            return msgspec.json.encode(read).decode()
    return msgspec.json.encode({"arguments": arguments}).decode()


def for_template(messages: list[Json], shows: TemplateShows, continues: bool) -> list[Json]:
    """Changes the messages that it is given. With `continues`, the model adds to the last one."""
    last = messages[-1] if messages[-1]["role"] == "assistant" else None
    for message in messages:
        if message["role"] == "developer":  # OpenAI's newer name, which templates do not know.
            message["role"] = "system"
        if message["role"] != "user":
            message["content"] = _text(message)
        # Of an answer that comes last, SGLang keeps the content alone.
        if message is last or message["role"] != "assistant" or not shows.tool_calls:
            _put_calls_in_text(message)
        if not shows.names and message["role"] != "tool" and not (continues and message is last):
            _put_name_in_text(message)

    if not shows.later_system:
        messages = _with_one_opening(messages)
    has_images = any(part["type"] != "text" for message in messages for part in _parts(message))
    shows_first = shows.system_with_images if has_images else shows.first_system
    for turn, message in enumerate(messages):
        if message["role"] == "system" and not (shows.later_system if turn else shows_first):
            # In its place: moved to the top, "from now on" would mean something else.
            message |= {"role": "user", "content": f"System: {message['content']}"}
        elif message["role"] == "tool" and not shows.tool_results:
            message |= {"role": "user", "content": f"Tool result: {message['content']}"}
        if shows.only_parts and not (continues and message is last):
            message["content"] = _parts(message)
    return messages


def _parts(message: Json) -> list[Json]:
    content = message.get("content", "")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(message: Json) -> str:
    """Some templates print a list as Python would, or show its first part only."""
    separator = " " if message["role"] == "tool" else ""  # As SGLang joins them.
    return separator.join(part["text"] for part in _parts(message))


def _put_calls_in_text(message: Json) -> None:
    calls = [call["function"] for call in message.pop("tool_calls", ())]
    if calls and message["role"] == "assistant":
        lines = [f"Tool call: {call['name']} {call['arguments']}" for call in calls]
        message["content"] = "\n".join(filter(None, [message["content"], *lines]))


def _put_name_in_text(message: Json) -> None:
    if name := message.pop("name", None):
        content = message["content"]
        label = {"type": "text", "text": f"{name}: "}
        message["content"] = f"{name}: {content}" if isinstance(content, str) else [label, *content]


def _with_one_opening(messages: list[Json]) -> list[Json]:
    opening = list(takewhile(lambda message: message["role"] == "system", messages))
    if len(opening) < 2:
        return messages
    joined = "\n\n".join(message["content"] for message in opening)
    return [{"role": "system", "content": joined}, *messages[len(opening) :]]
