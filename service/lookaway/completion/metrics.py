"""The gateway's counters. Each label has a fixed set of values."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from lookaway.core.errors import LookawayError
from radix_ext.policy.option import PolicyName

disable_created_metrics()  # type: ignore[no-untyped-call]

_FIRST_TOKEN_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300)
_TOKEN_BUCKETS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = self._counter
        self.requests = counter("requests", "Chat requests, by how they ended.", "status")
        self.prompt_tokens = counter("prompt_tokens", "Prompt tokens, as sent.")
        self.cached_tokens = counter("cached_tokens", "Prompt tokens found in the cache.")
        self.output_tokens = counter("output_tokens", "Tokens of finished answers.")
        self.kv_reads = counter("kv_reads", "KV entries read in decoding and checks.")
        self.kv_reads_avoided = counter("kv_reads_avoided", "Reads saved against keeping images.")
        self.kv_reads_added = counter("kv_reads_added", "Reads beyond those of keeping images.")
        self.recomputed_tokens = counter("recomputed_tokens", "Tokens prefilled for revisits.")
        self.checks = counter("checks", "Drafted blocks that were checked against the image.")
        self.rejections = counter("rejections", "Checks that rejected a drafted token.")
        self.dropped_tokens = counter("dropped_tokens", "Drafted tokens that were thrown away.")
        self.withdrawals = counter("withdrawals", "Times that images left.", "reason")
        self.revisits = counter("revisits", "Times that images were to return.", "kind", "reason")
        self.engine_restarts = Counter(
            "lookaway_engine_restarts", "Engines that died or stalled.", registry=self.registry
        )
        self.retries = Counter(
            "lookaway_retries", "Requests sent again to another replica.", registry=self.registry
        )
        self.batch_items = Counter(
            "lookaway_batch_items", "Attempts at batch items.", ["outcome"], registry=self.registry
        )
        # What the alerts watch must be seen at zero too, or they miss its first burst.
        for policy, status in product((*get_args(PolicyName), "unknown"), (429, 500, 503)):
            self.requests.labels(policy, status)
        self.batch_items.labels("failed")
        self.first_token_seconds = self._histogram(
            "time_to_first_token_seconds",
            "From the end of the upload.",
            _FIRST_TOKEN_BUCKETS,
            "lane",
        )
        self.token_seconds = self._histogram(
            "time_per_output_token_seconds", "Each answer's mean.", _TOKEN_BUCKETS
        )

    def gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"lookaway_{name}", meaning, registry=self.registry)

    @contextmanager
    def observe(self, lane: str) -> Iterator["Observation"]:
        observation = Observation(self, lane)
        try:
            yield observation
        except Exception as error:
            observation.status = error.status if isinstance(error, LookawayError) else 500
            raise
        finally:
            self.requests.labels(observation.policy, observation.status).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        counter = Counter(f"lookaway_{name}", meaning, ("policy", *labels), registry=self.registry)
        for policy in () if labels else get_args(PolicyName):
            counter.labels(policy)  # A rate needs the zero before the first count.
        return counter

    def _histogram(
        self, name: str, meaning: str, buckets: Sequence[float], *labels: str
    ) -> Histogram:
        return Histogram(
            f"lookaway_{name}",
            meaning,
            ("policy", *labels),
            buckets=buckets,
            registry=self.registry,
        )


class Observation:
    """What the metrics learn of one request."""

    def __init__(self, metrics: Metrics, lane: str):
        self.policy = "unknown"
        self.status = 499
        """As in nginx, the client left, unless something else is recorded."""
        self._metrics, self._lane = metrics, lane
        self._started = time.monotonic()
        self._first_token: float | None = None

    def start(self) -> None:
        self._started = time.monotonic()

    def first_token(self, ago: float = 0) -> None:
        if self._first_token is None:
            self._first_token = max(time.monotonic() - ago, self._started)
            waited = self._first_token - self._started
            self._metrics.first_token_seconds.labels(self.policy, self._lane).observe(waited)

    def finish(self, usage: dict[str, Any], reports: list[dict[str, Any]]) -> None:
        metrics, policy = self._metrics, self.policy
        self.status = 200
        metrics.prompt_tokens.labels(policy).inc(usage["prompt_tokens"])
        metrics.cached_tokens.labels(policy).inc(usage["prompt_tokens_details"]["cached_tokens"])
        metrics.output_tokens.labels(policy).inc(usage["completion_tokens"])
        if self._first_token and (steps := usage["completion_tokens"] / len(reports) - 1) >= 1:
            decoding = time.monotonic() - self._first_token
            metrics.token_seconds.labels(policy).observe(decoding / steps)
        for report in reports:
            saved = report["kv_reads_kept"] - report["kv_reads"]
            metrics.kv_reads.labels(policy).inc(report["kv_reads"])
            metrics.kv_reads_avoided.labels(policy).inc(max(saved, 0))
            metrics.kv_reads_added.labels(policy).inc(max(-saved, 0))
            metrics.recomputed_tokens.labels(policy).inc(report["recomputed_tokens"])
            metrics.checks.labels(policy).inc(report["checks"])
            metrics.rejections.labels(policy).inc(report["rejections"])
            metrics.dropped_tokens.labels(policy).inc(report["dropped_tokens"])
            for event in report["events"]:
                if event["kind"] == "withdraw":
                    metrics.withdrawals.labels(policy, event["reason"]).inc()
                else:
                    metrics.revisits.labels(policy, event["kind"], event["reason"]).inc()
