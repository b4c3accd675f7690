"""Calls the public API, and gathers a streamed answer."""

import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any

import httpx
import openai

from lookaway.errors import EngineError, LookawayError

_REFRESH_SECONDS = 0.1


@dataclass(frozen=True)
class Card:
    """The served model, as /v1/models tells of it."""

    id: str
    reasons: bool
    default_after: int
    max_body_bytes: int
    kv_token_bytes: int | None
    profile: dict[str, Any]


@dataclass
class Answer:
    reasoning: str = ""
    text: str = ""
    ends: list[tuple[int, int, int]] = field(default_factory=list)
    """After each chunk: the tokens so far, and the lengths of the reasoning and the text."""
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    report: dict[str, Any] | None = None
    first_token_seconds: float = 0
    seconds: float = 0

    @property
    def placed_events(self) -> list[dict[str, Any]]:
        """Each follows the chunk that holds the last token written under the old view."""
        placed, ends = [], self.ends or [(0, 0, 0)]
        for event in self.report["events"] if self.report else ():
            _, reasoning, text = next((end for end in ends if end[0] > event["at"]), ends[-1])
            part, offset = ("text", text) if text or not reasoning else ("reasoning", reasoning)
            placed.append(event | {"part": part, "offset": offset})
        return placed


class Api:
    def __init__(self, url: str, retries: int = 0):
        self._client = openai.AsyncOpenAI(
            base_url=f"{url}/v1",
            api_key="none",
            max_retries=retries,
            timeout=None,
            http_client=httpx.AsyncClient(trust_env=False, limits=httpx.Limits()),
        )

    async def card(self, key: str) -> Card:
        model = await self._as(key).models.retrieve("default")
        return Card(**model.model_dump(include=set(Card.__dataclass_fields__)))

    async def stream(self, key: str, answer: Answer, **request: Any) -> AsyncGenerator[None, None]:
        """Fills `answer`, and yields when it is worth showing again."""
        started, shown = time.monotonic(), 0.0
        try:
            chunks = await self._as(key).chat.completions.create(
                model="default",
                messages=request.pop("messages"),
                stream=True,
                extra_body={
                    "stream_options": {"include_usage": True, "continuous_usage_stats": True},
                    **request,
                },
            )
            async with chunks:
                async for chunk in chunks:
                    answer.seconds = time.monotonic() - started
                    _absorb(answer, chunk.model_dump())
                    if answer.seconds - shown >= _REFRESH_SECONDS:
                        yield
                        shown = time.monotonic() - started
        except openai.APIError as error:
            body = error.body if isinstance(error.body, dict) else {}
            kind = LookawayError if getattr(error, "status_code", 0) in (400, 413) else EngineError
            raise kind(body.get("message", "the service does not answer")) from None
        except httpx.TransportError:
            raise EngineError("the connection to the service broke; ask again") from None

    async def close(self) -> None:
        await self._client.close()

    def _as(self, key: str) -> openai.AsyncOpenAI:
        return self._client.with_options(api_key=key or "none")


def _absorb(answer: Answer, chunk: dict[str, Any]) -> None:
    answer.first_token_seconds = answer.first_token_seconds or answer.seconds
    answer.usage = chunk["usage"] or answer.usage
    answer.report = chunk.get("vision")
    for choice in chunk["choices"]:
        answer.reasoning += choice["delta"].get("reasoning_content") or ""
        answer.text += choice["delta"]["content"] or ""
        answer.finish_reason = choice["finish_reason"] or answer.finish_reason
        if chunk["usage"]:
            tokens = chunk["usage"]["completion_tokens"]
            answer.ends.append((tokens, len(answer.reasoning), len(answer.text)))
