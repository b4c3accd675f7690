"""Reads the service's gauges and memory while it is under load."""

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

_HELD, _LOAD = "sglang_num_used_tokens", "lookaway_kv_load"
_GAUGES = {
    "released_bytes": "lookaway_kv_released_bytes",
    "reclaimable_bytes": "lookaway_kv_reclaimable_bytes",
    "open_requests": "lookaway_open_requests",
    "running_requests": "lookaway_running_requests",
    "waiting_requests": "lookaway_waiting_requests",
    "held_slots": _HELD,
}
# An idle SGLang may publish its pool only every 30 s.
_IDLE_SECONDS = 45


@dataclass(frozen=True)
class Sample:
    """Each gauge is summed over its labels, and is None if it could not be read."""

    at: float
    released_bytes: float | None = None
    reclaimable_bytes: float | None = None
    open_requests: float | None = None
    running_requests: float | None = None
    waiting_requests: float | None = None
    held_slots: float | None = None
    pss_bytes: float | None = None

    @property
    def is_idle(self) -> bool:
        work = (self.open_requests, self.running_requests, self.waiting_requests, self.held_slots)
        return all(amount == 0 for amount in work)


def read_gauges(text: str) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            sums[sample.name] += sample.value
    if _HELD in sums and sums.get(_LOAD) == 0:
        sums[_HELD] = 0  # The load counts the same slots, and is read afresh for each scrape.
    return {field: sums[name] for field, name in _GAUGES.items() if name in sums}


class Watcher:
    def __init__(self, http: httpx.Client, process: psutil.Process | None):
        self._http, self._process = http, process

    def sample(self, started: float) -> Sample:
        at, gauges = time.monotonic() - started, {}
        with suppress(httpx.HTTPError):
            gauges = read_gauges(self._http.get("/metrics").raise_for_status().text)
        return Sample(at, **gauges, pss_bytes=_tree_pss(self._process) if self._process else None)

    def sample_when_idle(self, started: float) -> Sample:
        """Or what is still held when the wait is over."""
        deadline = time.monotonic() + _IDLE_SECONDS
        while not (sample := self.sample(started)).is_idle and time.monotonic() < deadline:
            time.sleep(0.1)
        return sample


def _tree_pss(root: psutil.Process) -> int:
    """Unlike RSS, PSS counts once the pages that the processes share."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total
