"""Turns the engine's replies into ours: the same, with the report under `vision`."""

from collections.abc import AsyncGenerator

import aiohttp
import msgspec

from lookaway.completion.metrics import Observation
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.json_type import Json
from lookaway.engine.interface import engine_faults
from lookaway.protocol.events import DONE, EventBuffer, parse_events, to_event

# In a string these quotes would be escaped, so an answer's text never matches.
_REPORT, _ERROR = b'"vision":', b'{"error":'


async def raise_for_refusal(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        with engine_faults():
            is_json = response.content_type == "application/json"
            error = await response.json() if is_json else {}
        raise _refusal(error.get("error", error) | {"code": response.status})


async def whole_reply(response: aiohttp.ClientResponse, observation: Observation) -> Json:
    with engine_faults():
        reply: Json = msgspec.json.decode(await response.read())
    infos = [choice.pop("meta_info") for choice in reply["choices"]]
    for choice, info in zip(reply["choices"], infos, strict=True):
        choice["vision"] = info["vision"]
    reply["vision"] = infos[0]["vision"]
    reply.pop("metadata", None)
    _fill_usage(reply["usage"])
    # The engine's clock says how long ago the first token was.
    first_token_ago = infos[0]["request_finished_ts"] - infos[0]["prefill_finished_time"]
    observation.first_token(ago=first_token_ago)
    observation.finish(reply["usage"], [info["vision"] for info in infos])
    return reply


async def streamed_reply(
    response: aiohttp.ClientResponse, observation: Observation, choices: int, with_usage: bool
) -> AsyncGenerator[bytes, None]:
    """Whole events, passed on unparsed until the last choice's report."""
    reports: dict[int, Json] = {}
    closing: list[Json] = []
    buffer = EventBuffer()
    with engine_faults():
        async for received in response.content.iter_any():
            events = buffer.feed(received)
            if len(reports) == choices or _REPORT in events or _ERROR in events:
                events = _sort_out(events, reports, closing, choices)
            if events:
                observation.first_token()
                yield events
    if not closing or not closing[-1].get("usage"):
        raise _refusal({})

    usage = _fill_usage(closing[-1]["usage"])
    observation.finish(usage, list(reports.values()))
    if not with_usage:
        closing.pop()
    for chunk in closing:
        for choice in chunk["choices"]:
            choice["vision"] = reports[choice["index"]]
    closing[-1]["vision"] = reports[0]
    yield b"".join(map(to_event, closing)) + DONE


def _sort_out(events: bytes, reports: dict[int, Json], closing: list[Json], choices: int) -> bytes:
    """Keeps back the reports, and what follows them: finish reasons, and then the usage."""
    passed = b""
    for chunk in parse_events(events):
        if "error" in chunk:
            raise _refusal(chunk["error"])
        if "vision" in chunk:
            reports[chunk["choices"][0]["index"]] = chunk["vision"]
        elif len(reports) == choices:
            closing.append(chunk)
        else:
            passed += to_event(chunk)
    return passed


def _fill_usage(usage: Json) -> Json:
    usage["prompt_tokens_details"] = {"cached_tokens": 0} | (usage["prompt_tokens_details"] or {})
    return usage


def _refusal(error: Json) -> LookawayError:
    if error.get("code") in (400, 422):
        return LookawayError(f"{' '.join(error['message'].split()):.500}")
    return EngineError("the engine failed on this request; send it again, or see the engine's log")
