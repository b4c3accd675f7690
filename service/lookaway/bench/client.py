"""Sends requests, and notes when each piece of an answer comes."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import httpx

from lookaway.bench.workloads import FULL_STOP, WRITE_TEXT
from lookaway.errors import EngineError

QUESTION = "Describe this image at length."


class Answer(NamedTuple):
    sent: float
    times: list[float]
    facts: dict[str, Any]
    """SGLang's `meta_info`, or OpenAI's `usage`."""
    text: str = ""


def generate(
    client: httpx.Client, image: str | None, tokens: int, vision: object, limit: int | None = None
) -> Answer:
    """From the random model. With a `limit`, the answer seems to stop by itself at `tokens`."""
    sampling = {"temperature": 0, "ignore_eos": True, "max_new_tokens": tokens, **WRITE_TEXT}
    if limit:
        sampling |= {"ignore_eos": False, "max_new_tokens": limit, "min_new_tokens": tokens - 1}
        bias = WRITE_TEXT["logit_bias"] | {str(FULL_STOP): 200}
        sampling |= {"stop_token_ids": [FULL_STOP], "logit_bias": bias}
    if vision:
        sampling["custom_params"] = {"vision": vision}
    place = "<|vision_start|><|image_pad|><|vision_end|>" if image else ""
    text = f"<|im_start|>user\n{place}Solve it.<|im_end|>\n<|im_start|>assistant\n"
    sent, times, events = _stream(
        client, "/generate", {"text": text, "image_data": image, "sampling_params": sampling}
    )
    return Answer(sent, times, events[-1]["meta_info"])


def chat(client: httpx.Client, image: str, tokens: int, **fields: Any) -> Answer:
    content = [
        {"type": "image_url", "image_url": {"url": image}},
        {"type": "text", "text": QUESTION},
    ]
    body = {
        "model": "default",
        "messages": [{"role": "user", "content": content}],
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0,
        "stream_options": {"include_usage": True},
    }
    sent, times, events = _stream(client, "/v1/chat/completions", body | fields)
    pieces = ["".join(c["delta"].get("content") or "" for c in e["choices"]) for e in events]
    # The chunk that names the role can come before the first token.
    first = next((index for index, piece in enumerate(pieces) if piece), -1)
    return Answer(sent, times[first:], events[-1]["usage"], "".join(pieces))


def in_parallel(
    clients: int | None, ask: Callable[..., Answer], *columns: Sequence[Any]
) -> list[Answer]:
    with ThreadPoolExecutor(clients or len(columns[0])) as pool:
        return list(pool.map(ask, *columns))


def _stream(
    client: httpx.Client, path: str, body: dict[str, Any]
) -> tuple[float, list[float], list[dict[str, Any]]]:
    sent, times, events = time.perf_counter(), [], []
    try:
        with client.stream("POST", path, json=body | {"stream": True}) as response:
            if response.is_error:
                raise EngineError(f"a request was refused: {response.read().decode():.300}")
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    times.append(time.perf_counter())
                    events.append(json.loads(line.removeprefix("data: ")))
    except httpx.TransportError as error:
        raise EngineError(f"a contender stopped answering: {error!r}") from None
    if "error" in events[-1]:
        raise EngineError(f"a request failed: {events[-1]['error']!s:.300}")
    return sent, times, events
