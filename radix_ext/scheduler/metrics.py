"""Gauges of what withdrawal saves right now. With `--enable-metrics` they join SGLang's."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import get_args

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.runtime_context import get_parallel

from radix_ext.kv.host_memory import host_bytes
from radix_ext.kv.image_keys import ImageKey, images_of
from radix_ext.kv.pools import slot_bytes
from radix_ext.kv.view import view_of
from radix_ext.policy.option import PolicyName
from radix_ext.scheduler.intake import prompt_of

_REFRESH_SECONDS = 0.25


class Gauges:
    def __init__(self, scheduler: Scheduler, can_withdraw: bool):
        # SGLang must set its multiprocess folder before this import.
        from prometheus_client import Gauge

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"lookaway_{name}", meaning, labels, multiprocess_mode="mostrecent")

        self._scheduler = scheduler
        self._due = 0.0
        self._ranks = get_parallel().tp_size
        self._token_bytes = slot_bytes(scheduler.tree_cache) * self._ranks if can_withdraw else 0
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
            released[_policy(req)] += req.view.prompt.image_tokens - len(req.view.glimpse)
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
    released: dict[ImageKey, int] = {}
    held: dict[ImageKey, int] = {}
    glimpses = sum(len(req.view.glimpse) for req in running if _has_released(req))
    for req in running:
        view = view_of(req)
        images = images_of(req, view.prompt if view else prompt_of(req))
        (released if _has_released(req) else held).update(images)
    return max(sum(n for image, n in released.items() if image not in held) - glimpses, 0)
