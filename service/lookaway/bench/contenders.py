"""Lookaway and SGLang, as contenders."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx

from lookaway.bench.client import Answer, chat, generate, in_parallel
from lookaway.bench.parts.service import whole_service
from lookaway.bench.pictures import photo, unique_url
from lookaway.bench.workloads import LOOK_FOR, RandomModel, Work, draw_image, serve
from lookaway.models import CPU_MODEL
from radix_ext.policy import PolicyName

Ask = Callable[[Work, PolicyName | None], list[Answer]]
"""Answers all of the work, on images that no cache has seen."""

SMOLVLM_POOL_TOKENS = 16384
_PLATFORM_ONLY = {"SGLANG_PLUGINS": "radix_ext_cpu"}
"""With a GPU that plugin stands aside, which leaves stock SGLang."""
_labels = itertools.count()


@dataclass(frozen=True, eq=False)
class Engine:
    start: Callable[..., AbstractContextManager[Ask]]
    """Takes the settings."""
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contender:
    name: str
    engine: Engine
    policy: PolicyName | None = None
    once: bool = False
    """Too slow to repeat."""


def sglang(shape: RandomModel, hooks: bool = True, **options: Any) -> Engine:
    streaming = {"stream_interval": 16, "incremental_streaming_output": True}
    return Engine(partial(_sglang, shape), {"hooks": hooks, **shape.server, **streaming, **options})


def service() -> Engine:
    return Engine(_service, {"dtype": "bfloat16", "max_total_tokens": SMOLVLM_POOL_TOKENS})


def five_tile_photos(work: Work) -> list[str]:
    image = photo(1024, 1024)
    return [unique_url(image, "JPEG") for _ in range(work.requests)]


def chat_with(client: httpx.Client, work: Work, **fields: Any) -> list[Answer]:
    ask = partial(chat, client, **fields)
    return in_parallel(work.clients, ask, five_tile_photos(work), work.lengths)


def _option(work: Work, policy: PolicyName | None) -> object:
    if policy != "mvw":
        return policy
    return {
        "policy": policy,
        "after": work.after,
        "revisit_at": work.revisit_at,
        "look_for": LOOK_FOR,
    }


@contextmanager
def _sglang(shape: RandomModel, hooks: bool, **options: Any) -> Iterator[Ask]:
    with serve(shape, {} if hooks else _PLATFORM_ONLY, **options) as replica:

        def ask(work: Work, policy: PolicyName | None) -> list[Answer]:
            replica.client.post("/flush_cache?timeout=30").raise_for_status()
            count = 1 if work.shared else work.requests
            images = [
                draw_image(next(_labels), work.image_tokens) if work.image_tokens else None
                for _ in range(count)
            ]
            limit = work.stated_limit if work.varied else None
            one = partial(generate, replica.client, vision=_option(work, policy), limit=limit)
            return in_parallel(work.clients, one, images * (work.requests // count), work.lengths)

        yield ask


@contextmanager
def _service(**options: Any) -> Iterator[Ask]:
    with whole_service(CPU_MODEL, options) as running, running.gateway.client() as client:
        yield lambda work, policy: chat_with(client, work, vision=_option(work, policy))
