"""Gauges of what withdrawal saves right now. With `--enable-metrics` they join SGLang's."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.runtime_context import get_parallel

from radix_ext.host import host_bytes
from radix_ext.intake import prompt_of
from radix_ext.policy import PolicyName
from radix_ext.pools import slot_bytes
from radix_ext.view import view_of

_REFRESH_SECONDS = 0.25


class Gauges:
    def __init__(self, scheduler: Scheduler):
        # SGLang must set its multiprocess folder before this import.
        from prometheus_client import Gauge

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"lookaway_{name}", meaning, labels, multiprocess_mode="mostrecent")

        self._scheduler = scheduler
        self._due = 0.0
        self._ranks = get_parallel().tp_size
        refused = scheduler.vision_intake.refusal
        self._token_bytes = 0 if refused else slot_bytes(scheduler.tree_cache) * self._ranks
        gauge("kv_token_bytes", "KV of one token.").set(self._token_bytes)
        self._released = gauge(
            "kv_released_bytes", "Image KV that running requests have let go of.", "policy"
        )
        self._reclaimable = gauge(
            "kv_reclaimable_bytes", "Released KV that no request holds, each image counted once."
        )
        self._host = gauge("kv_host_bytes", "Copies of withdrawn images' KV in host memory.")
        self._running = gauge("running_requests", "Requests in prefill or decode.", "policy")
        self._waiting = gauge("waiting_requests", "Requests that wait for KV slots.", "policy")

    def refresh(self, force: bool) -> None:
        if (now := time.monotonic()) < self._due and not force:
            return
        self._due = now + _REFRESH_SECONDS
        scheduler = self._scheduler
        running, waiting = _running(scheduler), scheduler.waiting_queue
        released: Counter[str] = Counter()
        for req in filter(_has_released, running):
            released[_policy(req)] += req.view.prompt.image_tokens
        running_by, waiting_by = Counter(map(_policy, running)), Counter(map(_policy, waiting))
        for policy in get_args(PolicyName):
            self._released.labels(policy).set(released[policy] * self._token_bytes)
            self._running.labels(policy).set(running_by[policy])
            self._waiting.labels(policy).set(waiting_by[policy])
        shared = not scheduler.tree_cache.disable
        reclaimable = _reclaimable_tokens(running) if shared and released else released.total()
        self._reclaimable.set(reclaimable * self._token_bytes)
        self._host.set(host_bytes([*running, *waiting]) * self._ranks)


def _running(scheduler: Scheduler) -> list[Req]:
    prefilled = scheduler.last_batch.reqs if scheduler.last_batch else ()
    reqs = {*scheduler.running_batch.reqs, *prefilled, scheduler.chunked_req}
    return [req for req in reqs if req and not req.finished() and not req.is_retracted]


def _policy(req: Req) -> str:
    view = view_of(req)
    return view.policy if view else "off"


def _has_released(req: Req) -> bool:
    view = view_of(req)
    return view is not None and (view.hidden > 0 or view.context is not view.prompt)


def _reclaimable_tokens(running: Sequence[Req]) -> int:
    released: dict[object, int] = {}
    held: dict[object, int] = {}
    for req in running:
        (released if _has_released(req) else held).update(_images(req))
    return sum(tokens for image, tokens in released.items() if image not in held)


def _images(req: Req) -> Iterator[tuple[object, int]]:
    """Each image's path in the tree, and its size. Its first token is a hash of the whole."""
    view = view_of(req)
    prompt = view.prompt if view else prompt_of(req)
    for span in prompt.image_spans:
        yield (req.extra_key, req.cache_salt, bytes(prompt.ids[: span.start + 1])), len(span)


def attach_gauges(_: None, scheduler: Scheduler, *args: Any, **kwargs: Any) -> None:
    if scheduler.metrics_reporter.current_scheduler_metrics_enabled:
        scheduler.vision_gauges = Gauges(scheduler)


def refresh_gauges(scheduler: Scheduler, force: bool = False) -> None:
    """SGLang publishes its load after each batch, and forces that when it falls idle."""
    if gauges := getattr(scheduler, "vision_gauges", None):
        gauges.refresh(force)
