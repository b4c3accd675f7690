"""The figures of one run, and of a contender's runs together."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from lookaway.bench.timing import TimedAnswer

Run = dict[str, float]


class Spread(NamedTuple):
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(median(values), min(values), max(values))

    def __format__(self, form: str) -> str:
        others = f" ({self.least:{form}} to {self.most:{form}})" if self.least < self.most else ""
        return f"{self.median:{form}}{others}"


def seconds_of(answers: Sequence[TimedAnswer]) -> float:
    return max(answer.times[-1] for answer in answers) - min(answer.sent for answer in answers)


def figures_of(answers: Sequence[TimedAnswer], prefill_seconds: float) -> Run:
    seconds = seconds_of(answers)
    lengths = [answer.facts["completion_tokens"] for answer in answers]
    changes = sorted(change for a in answers for change in ((a.times[0], 1), (a.times[-1], -1)))
    run = {
        "seconds": seconds,
        "prefill_seconds": prefill_seconds,
        "answers_per_second": len(answers) / seconds,
        "most_at_once": max(accumulate(step for _, step in changes)),
        "retractions": sum(answer.facts.get("num_retractions", 0) for answer in answers),
        "prompt_tokens": answers[0].facts["prompt_tokens"],
    }
    for count in ("checks", "rejections", "dropped_tokens"):
        total = sum((answer.facts.get("vision") or {}).get(count, 0) for answer in answers)
        run[f"{count}_in_100"] = 100 * total / sum(lengths)
    if prefill_seconds:
        run["decode_tokens_per_second"] = sum(lengths) / max(seconds - prefill_seconds, 1e-3)
    latencies = {
        "first_token": [a.times[0] - a.sent for a in answers],
        "token": [(a.times[-1] - a.times[0]) / n for a, n in zip(answers, lengths, strict=True)],
        "longest_pause": [
            max((b - a for a, b in pairwise(each.times)), default=0) for each in answers
        ],
        "answer": [a.times[-1] - a.sent for a in answers],
    }
    for name, samples in latencies.items():
        for rank in (50, 99):
            run[f"{name}_seconds_p{rank}"] = float(np.percentile(samples, rank))
    return run


def ratio(ours: Sequence[Run], theirs: Sequence[Run], figure: str) -> Spread:
    """Within each round, since a shared machine's speed drifts."""
    return Spread.of([a[figure] / b[figure] for a, b in zip(ours, theirs, strict=False)])
