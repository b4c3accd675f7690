"""One streamed chat completion from a replica."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httpx

from lookaway.errors import EngineError
from lookaway.replica import WITHOUT_PLUGIN, Replica


@dataclass
class Reply:
    answer: str = ""
    reasoning: str = ""
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    vision: dict[str, Any] = field(default_factory=dict)


def stream_chat(
    replica: Replica, request: dict[str, Any], on_text: Callable[[str, bool], None]
) -> Reply:
    """Calls `on_text(text, is_reasoning)` for each piece as it arrives."""
    body = {**request, "stream": True, "stream_options": {"include_usage": True}}
    reply = Reply()
    try:
        with replica.client.stream("POST", "/v1/chat/completions", json=body) as response:
            if response.is_error:
                response.read()
                raise _refusal(response.json())
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    _absorb(reply, json.loads(line.removeprefix("data: ")), on_text)
    except httpx.TransportError:
        raise replica.failure() from None
    if reply.finish_reason is None:
        raise replica.failure()
    if not reply.vision:
        raise EngineError(WITHOUT_PLUGIN)
    return reply


def _absorb(reply: Reply, chunk: dict[str, Any], on_text: Callable[[str, bool], None]) -> None:
    if "error" in chunk:
        raise _refusal(chunk["error"])
    reply.usage = chunk.get("usage") or reply.usage
    reply.vision = chunk.get("vision") or reply.vision
    for choice in chunk["choices"]:
        reply.finish_reason = choice.get("finish_reason") or reply.finish_reason
        if text := choice["delta"].get("reasoning_content"):
            reply.reasoning += text
            on_text(text, True)
        if text := choice["delta"].get("content"):
            reply.answer += text
            on_text(text, False)


def _refusal(error: dict[str, Any]) -> EngineError:
    message = " ".join(str(error.get("message", error)).split())
    return EngineError(f"the engine refused the request: {message:.400}")
