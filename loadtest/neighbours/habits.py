"""Each way to misbehave, beside its twin: the same work, asked for in an ordinary way."""

import functools
import io
import itertools
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gevent.pool import Group  # type: ignore[import-untyped]
from PIL import Image

from loadtest.neighbours.connections import leave_connection_idle, leave_stream_unread, stall_upload
from loadtest.neighbours.plan import Plan
from loadtest.traffic.batch import file_of, run_batch
from loadtest.traffic.caller import Caller
from loadtest.traffic.outcomes import FINISHED
from lookaway.core.json_type import Json
from lookaway.images.data_urls import encode_data_url
from lookaway.protocol.chat import CHAT

Act = Callable[[Caller], object]

_CHOICES = 16
_PARTS_OF_A_LONG_PROMPT = 16
_BOOLEAN = {"type": "json_schema", "json_schema": {"name": "flag", "schema": {"type": "boolean"}}}


@dataclass(frozen=True)
class Habit:
    users: int
    period: float
    """A user starts to act at most once in so many seconds."""
    well: Act
    badly: Act
    starts_late: bool = False


def habits(plan: Plan) -> dict[str, Habit]:
    def long_answer(tokens: int, **fields: Any) -> Json:
        return chat(plan.scaled(tokens), ignore_eos=True, **fields)

    def choices(caller: Caller) -> None:
        asking, body = Group(), long_answer(32)
        try:
            asking.map(caller.stream, [body] * _CHOICES)
        finally:
            asking.kill()

    def endless() -> Json:
        return long_answer(2000, logprobs=True, top_logprobs=20)

    # No two grammars are alike, so that no cache has them.
    bounds = itertools.count(200)
    return {
        "grammars": Habit(
            2,
            5,
            lambda caller: caller.stream(chat(16, regex=rf"[a-z ]+{next(bounds)}\.")),
            lambda caller: caller.stream(chat(16, regex=rf"(\w+\s?){{1,{next(bounds)}}}\.")),
        ),
        "thin-images": Habit(1, 30, _with_images((768, 128)), _with_images((1, 40_000))),
        # These are too long for a prompt. An image in the twin would be work that they are not.
        "huge-images": Habit(1, 5, _with_images(), _with_images(*[(2048, 2048)] * 32)),
        "choices": Habit(9, 5, choices, lambda caller: caller.stream(long_answer(32, n=_CHOICES))),
        # Late, or they would use up their key's places, and its other habits would all get a 429.
        "idle-uploads": Habit(1024, 60, leave_connection_idle, stall_upload, starts_late=True),
        "grades": Habit(20, 2, _grading("3628800"), _grading("10000000!")),
        "unread-streams": Habit(
            8,
            5,
            lambda caller: caller.stream(endless()),
            lambda caller: leave_stream_unread(caller, endless()),
        ),
        "failing-requests": Habit(
            2,
            2,
            lambda caller: _post(caller, CHAT, _flag(fails=False)),
            lambda caller: _post(caller, CHAT, _flag(fails=True)),
        ),
        "batch": Habit(
            1,
            5,
            lambda caller: run_batch(caller, _batch(plan, _PARTS_OF_A_LONG_PROMPT, fails=False)),
            lambda caller: run_batch(caller, _batch(plan, 1, fails=True)),
        ),
    }


def chat(tokens: int, *parts: Json, text: str = "What is 7 times 8?", **fields: Any) -> Json:
    """Begins with a mark of its own, so that no cache has it."""
    content = [{"type": "text", "text": f"{secrets.token_hex(3)}. {text}"}, *parts]
    messages = [{"role": "user", "content": content}]
    return {"model": "default", "messages": messages, "max_tokens": tokens, **fields}


def _with_images(*sizes: tuple[int, int]) -> Act:
    parts = [{"type": "image_url", "image_url": {"url": _blank(size)}} for size in sizes]
    return lambda caller: caller.stream(chat(8, *parts, ignore_eos=True))


@functools.cache
def _blank(size: tuple[int, int]) -> str:
    Image.new("L", size, "white").save(buffer := io.BytesIO(), "PNG")
    return encode_data_url(buffer.getvalue(), "PNG")


def _grading(answer: str) -> Act:
    return lambda caller: _post(caller, "/v1/tutor/grade", {"key": "12", "answer": answer})


def _post(caller: Caller, path: str, body: Json) -> None:
    with caller.recording() as outcome:
        caller.client.call("POST", path, json=body)
        outcome.status = FINISHED


def _flag(fails: bool) -> Json:
    """The schema allows one word, so it cannot be met together with `min_tokens`."""
    return chat(32, response_format=_BOOLEAN) | ({"min_tokens": 24} if fails else {})


def _batch(plan: Plan, parts: int, fails: bool) -> bytes:
    """Each long prompt is cut into `parts` items, and is followed by one that `fails` or not."""
    text = "so " * (plan.scaled(4000) // parts)
    bodies = []
    for _ in range(plan.scaled(32)):
        bodies += [chat(_PARTS_OF_A_LONG_PROMPT // parts, text=text) for _ in range(parts)]
        bodies.append(_flag(fails))
    return file_of(dict(enumerate(bodies)))
