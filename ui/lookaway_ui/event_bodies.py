"""What Gradio's script posts to start or cancel an event. Other fields are dropped."""

from typing import Any

import msgspec
from starlette.requests import Request

from lookaway.core.errors import LookawayError, TooLarge
from lookaway_ui.owner import Owner

_LARGEST_BODY_MIB = 8


class Event(msgspec.Struct):
    session_hash: str
    fn_index: int
    data: list[Any]
    trigger_id: int | None = None


class Cancellation(msgspec.Struct):
    session_hash: str
    fn_index: int
    event_id: str


async def read_body[Body](request: Request, kind: type[Body]) -> tuple[Body, int]:
    """With its size in bytes."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > _LARGEST_BODY_MIB << 20:
            raise TooLarge(f"the text comes to over {_LARGEST_BODY_MIB} MiB; send less at a time")
    try:
        return msgspec.json.decode(content, type=kind), len(content)
    except (ValueError, RecursionError):
        raise LookawayError("this is not one of the page's events; reload the page") from None


def check_files(owner: Owner, inputs: list[Any]) -> None:
    """Gradio takes any object with a `path` or a `url` for a file, and reads or downloads it."""
    unchecked = [inputs]
    while unchecked:
        value: Any = unchecked.pop()
        if isinstance(value, list):
            unchecked += value
        elif isinstance(value, dict):
            if "path" in value or "url" in value:
                owner.check_path(value.get("path"))
                value.pop("url", None)
            unchecked += value.values()
