"""Lookaway and SGLang, as contenders."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lookaway.bench.images import photo, unique_url
from lookaway.bench.parts.rejections import MODEL
from lookaway.bench.parts.service import whole_service
from lookaway.bench.rejections import Rejections, reject_at
from lookaway.bench.timing import TimedAnswer, chat, generate, in_parallel
from lookaway.bench.workloads import LOOK_FOR, RandomModel, Work, draw_image, serve
from lookaway.client.api import Client
from lookaway.examples import draw_bar_chart, draw_price_list, draw_triangle
from lookaway.models.model import CPU_MODEL
from radix_ext.policy.option import parse_option_text

Ask = Callable[[Work, str | None], list[TimedAnswer]]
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
    policy: str | None = None
    """As `--policy` spells it."""
    once: bool = False
    """Too slow to repeat."""
    rejections: Rejections = "own"


def sglang(shape: RandomModel, hooks: bool = True, **options: Any) -> Engine:
    streaming = {"stream_interval": 16, "incremental_streaming_output": True}
    return Engine(partial(_sglang, shape), {"hooks": hooks, **shape.server, **streaming, **options})


def service() -> Engine:
    return Engine(_service, {"dtype": "bfloat16", "max_total_tokens": SMOLVLM_POOL_TOKENS})


def service_on_large_images() -> Engine:
    """Seventeen tiles to an image, and a pool that holds three such requests."""
    tiles = {"image": {"size": {"longest_edge": 2048}}}
    return Engine(_service_on_drawings, {"mm_process_config": tiles, "max_total_tokens": 4608})


def five_tile_photos(work: Work) -> list[str]:
    image = photo(1024, 1024)
    return [unique_url(image, "JPEG") for _ in range(work.requests)]


def chat_with(client: Client, work: Work, **fields: Any) -> list[TimedAnswer]:
    ask = partial(chat, client, **fields)
    return in_parallel(work.clients, ask, five_tile_photos(work), work.lengths)


def _option(work: Work, policy: str | None) -> object:
    """The work says when `mvw` acts, unless the policy's own fields do."""
    option = parse_option_text(policy).given if policy else None
    if not option or option["policy"] != "mvw":
        return option
    return {"after": work.after, "revisit_at": work.revisit_at, "look_for": LOOK_FOR} | option


@contextmanager
def _sglang(shape: RandomModel, hooks: bool, **options: Any) -> Iterator[Ask]:
    with (
        serve(shape, {} if hooks else _PLATFORM_ONLY, **options) as replica,
        Client(replica.address) as client,
    ):

        def ask(work: Work, policy: str | None) -> list[TimedAnswer]:
            replica.client.post("/flush_cache?timeout=30").raise_for_status()
            count = 1 if work.shared else work.requests
            images = [
                draw_image(next(_labels), work.image_tokens) if work.image_tokens else None
                for _ in range(count)
            ]
            limit = work.stated_limit if work.varied else None
            return in_parallel(
                work.clients,
                partial(generate, client, limit=limit),
                images * (work.requests // count),
                work.lengths,
                [_option(work, policy)] * work.requests,
                [reject_at(work.rejections, *each) for each in enumerate(work.lengths)],
            )

        yield ask


@contextmanager
def _service(**options: Any) -> Iterator[Ask]:
    with whole_service(CPU_MODEL, options) as running, Client(running.gateway) as client:
        yield lambda work, policy: chat_with(client, work, vision=_option(work, policy))


@contextmanager
def _service_on_drawings(**options: Any) -> Iterator[Ask]:
    """A description of these reads the image, as one of a blurred photo does not."""
    drawings = [draw_bar_chart(), draw_price_list(), draw_triangle()]
    with whole_service(MODEL, options) as running, Client(running.gateway) as client:

        def ask(work: Work, policy: str | None) -> list[TimedAnswer]:
            chosen = itertools.islice(itertools.cycle(drawings), work.requests)
            images = [unique_url(each.resize((1024, 1024)), "PNG") for each in chosen]
            one = partial(chat, client, vision=_option(work, policy))
            return in_parallel(work.clients, one, images, work.lengths)

        yield ask
