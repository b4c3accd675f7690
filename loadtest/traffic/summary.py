"""The arithmetic from outcomes and samples to figures, and the verdict on them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from loadtest.traffic.outcomes import (
    CANCELLED,
    FINISHED,
    LEFT_BEFORE,
    LEFT_DURING,
    REFUSED,
    Answer,
    Outcome,
)
from loadtest.traffic.watch import Sample
from lookaway.core.json_type import Json

_EXPECTED = {FINISHED, REFUSED, LEFT_BEFORE, LEFT_DURING, CANCELLED}
_TEMPLATE_TOKENS = 32
"""The most that a chat template puts before the image. Any request finds them in the cache."""


@dataclass(frozen=True)
class Measured:
    """One policy's phase. The last sample is of the idle service."""

    outcomes: list[Outcome]
    samples: list[Sample]

    @property
    def chat(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.in_batch]


def summarise(measured: Measured) -> Json:
    *loaded, idle = measured.samples
    batch = [outcome for outcome in measured.outcomes if outcome.in_batch]
    return {
        **summarise_requests(measured.chat),
        "batch": summarise_requests(batch) if batch else None,
        "released_bytes": _level(sample.released_bytes for sample in loaded),
        "reclaimable_bytes": _level(sample.reclaimable_bytes for sample in loaded),
        "running_requests": _level(sample.running_requests for sample in loaded),
        "pss_bytes_by_quarter": _quarters([s.pss_bytes for s in loaded if s.pss_bytes]),
        "held_slots": idle.held_slots,
    }


def summarise_requests(outcomes: Sequence[Outcome]) -> Json:
    answers = [outcome.answer for outcome in outcomes if outcome.answer]
    seconds = max((outcome.ended for outcome in outcomes), default=0)
    reads, kept = sum(a.kv_reads for a in answers), sum(a.kv_reads_kept for a in answers)
    tokens = sum(answer.tokens for answer in answers)
    return {
        "statuses": dict(sorted(Counter(outcome.status for outcome in outcomes).items())),
        "seconds": seconds,
        "answers_per_second": len(answers) / seconds if seconds else 0,
        "output_tokens": tokens,
        "first_token_seconds": _percentiles(first_token_seconds(outcomes)),
        "token_seconds": _percentiles(token_seconds(outcomes)),
        "kv_reads": reads,
        "kv_reads_kept": kept,
        "times_fewer_kv_reads": kept / reads if reads else None,
        "checks": sum(answer.checks for answer in answers),
        "rejections_in_100": 100 * sum(a.rejections for a in answers) / tokens if tokens else None,
        "dropped_tokens": sum(answer.dropped_tokens for answer in answers),
        **_image_work(outcomes),
    }


def first_token_seconds(outcomes: Iterable[Outcome]) -> list[float]:
    return [o.first_token - o.sent for o in outcomes if o.first_token is not None]


def token_seconds(outcomes: Iterable[Outcome]) -> list[float]:
    """Each answer's mean. A chunk may hold several tokens, so gaps between chunks would not do."""
    return [
        (o.ended - o.first_token) / (o.answer.tokens - 1)
        for o in outcomes
        if o.answer and o.first_token is not None
    ]


def image_tokens_computed(answer: Answer) -> int:
    """The image opens the prompt, so the cached prefix covers it before any of the question."""
    if answer.cached_tokens <= _TEMPLATE_TOKENS:
        return answer.image_tokens
    return max(answer.image_tokens - answer.cached_tokens, 0)


def capacity(outcomes: Sequence[Outcome]) -> float:
    """Answers a second in a closed loop, by Little's law, so that its idle tail does not count."""
    finished = [outcome for outcome in outcomes if outcome.answer]
    changes = sorted([*((o.sent, 1) for o in finished), *((o.ended, -1) for o in finished)])
    at_once = max(itertools.accumulate(change for _, change in changes))
    return at_once / fmean(outcome.ended - outcome.sent for outcome in finished)


def faults(measured: Measured) -> list[str]:
    unexpected = [outcome for outcome in measured.outcomes if outcome.status not in _EXPECTED]
    errors = {outcome.status: outcome.error for outcome in unexpected}
    found = [
        f"{count} ended as {status}" + (f": {errors[status]}" if errors[status] else "")
        for status, count in Counter(outcome.status for outcome in unexpected).items()
    ]
    if not any(outcome.answer for outcome in measured.outcomes):
        found.append("no answer finished")
    idle = measured.samples[-1]
    if idle.held_slots is None:
        found.append("/metrics did not say how many KV slots are held")
    elif not idle.is_idle:
        found.append(
            f"{idle.held_slots:.0f} KV slots and {idle.open_requests:.0f} requests are still held"
        )
    return found


def _image_work(outcomes: Iterable[Outcome]) -> Json:
    sizes: dict[int, int] = {}
    computed: dict[int, int] = defaultdict(int)
    for outcome in outcomes:
        if answer := outcome.answer:
            sizes[outcome.image] = answer.image_tokens
            computed[outcome.image] += image_tokens_computed(answer)
    return {
        "distinct_images": len(sizes),
        "distinct_image_tokens": sum(sizes.values()),
        "image_tokens_computed": sum(computed.values()),
        "image_tokens_computed_again": sum(max(computed[n] - sizes[n], 0) for n in sizes),
    }


def _percentiles(values: Sequence[float]) -> dict[str, float] | None:
    return {f"p{q}": float(np.percentile(values, q)) for q in (50, 90, 99)} if values else None


def _level(readings: Iterable[float | None]) -> dict[str, float] | None:
    values = [value for value in readings if value is not None]
    return {"mean": fmean(values), "peak": max(values)} if values else None


def _quarters(values: Sequence[float]) -> list[float] | None:
    """The median of each quarter of a phase, which shows a trend and not a spike."""
    return [float(np.median(part)) for part in np.array_split(values, 4) if len(part)] or None
