"""Sends requests, and notes when each piece of an answer comes."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from lookaway.bench.workloads import FULL_STOP, WRITE_TEXT
from lookaway.client.answer import Answer
from lookaway.client.api import Client

QUESTION = "Describe this image at length."


class TimedAnswer(NamedTuple):
    sent: float
    times: list[float]
    facts: dict[str, Any]
    """SGLang's `meta_info`, or OpenAI's `usage` with the report."""
    text: str = ""


def generate(
    client: Client,
    image: str | None,
    tokens: int,
    vision: object,
    reject_at: Sequence[int] = (),
    limit: int | None = None,
) -> TimedAnswer:
    """From the random model. With a `limit`, the answer seems to stop by itself at `tokens`."""
    sampling = {"temperature": 0, "ignore_eos": True, "max_new_tokens": tokens, **WRITE_TEXT}
    if limit:
        sampling |= {"ignore_eos": False, "max_new_tokens": limit, "min_new_tokens": tokens - 1}
        bias = WRITE_TEXT["logit_bias"] | {str(FULL_STOP): 200}
        sampling |= {"stop_token_ids": [FULL_STOP], "logit_bias": bias}
    if vision:
        sampling["custom_params"] = {"vision": vision, "reject_at": list(reject_at)}
    place = "<|vision_start|><|image_pad|><|vision_end|>" if image else ""
    text = f"<|im_start|>user\n{place}Solve it.<|im_end|>\n<|im_start|>assistant\n"
    body = {"text": text, "image_data": image, "sampling_params": sampling, "stream": True}
    sent, times = time.perf_counter(), []
    for event in client.events("/generate", json.dumps(body).encode()):
        times.append(time.perf_counter())
        facts = event["meta_info"]
    return TimedAnswer(sent, times, facts)


def chat_request(images: Sequence[str], text: str) -> dict[str, Any]:
    parts = [{"type": "image_url", "image_url": {"url": image}} for image in images]
    return {"messages": [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]}


def chat(client: Client, image: str, tokens: int, **fields: Any) -> TimedAnswer:
    body = chat_request([image], QUESTION) | {
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0,
    }
    answer, sent, times = Answer(), time.perf_counter(), []
    for _ in client.chat(body | fields, answer):
        if answer.text or answer.usage:  # The chunk that names the role can precede any token.
            times.append(time.perf_counter())
    return TimedAnswer(sent, times, answer.usage | {"vision": answer.report}, answer.text)


def in_parallel(
    clients: int | None, ask: Callable[..., TimedAnswer], *columns: Sequence[Any]
) -> list[TimedAnswer]:
    with ThreadPoolExecutor(clients or len(columns[0])) as pool:
        return list(pool.map(ask, *columns))
