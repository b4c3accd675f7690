"""One arm's figures, beside those of its baseline on the same problems."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from lookaway.evaluation import intervals
from lookaway.evaluation.arms import OFF
from lookaway.evaluation.intervals import Interval
from lookaway.evaluation.trials import Table, Trial


@dataclass(frozen=True)
class Score:
    problems: int
    accuracy: Interval
    difference: Interval
    gained: int
    lost: int
    conclusion: str
    mean_tokens: float
    truncated: int
    undecided: int
    """These and the truncated count as wrong."""
    withdrawn: int
    """Answers from which the image left."""
    revisits: int
    kv_reads: int
    kv_reads_saved: float
    """In percent of the baseline's, so a longer answer counts against it."""
    recomputed_tokens: int

    @classmethod
    def of(cls, trials: dict[str, Trial], baseline: dict[str, Trial], bound: float) -> Self:
        ours, theirs = list(trials.values()), [baseline[id] for id in trials]
        right, base = list(map(is_right, ours)), list(map(is_right, theirs))
        verdicts = Counter(trial["verdict"] for trial in ours)
        kinds = [[event["kind"] for event in trial["vision"]["events"]] for trial in ours]
        reads, base_reads = (
            sum(trial["vision"]["kv_reads"] for trial in each) for each in (ours, theirs)
        )
        return cls(
            len(ours),
            intervals.accuracy(right),
            intervals.difference(right, base),
            *intervals.flips(right, base),
            conclusion=intervals.conclusion(right, base, bound),
            mean_tokens=fmean(trial["tokens"] for trial in ours),
            truncated=verdicts["truncated"],
            undecided=verdicts["undecided"],
            withdrawn=sum("withdraw" in each for each in kinds),
            revisits=sum(each.count("restore") + each.count("reprefill") for each in kinds),
            kv_reads=reads,
            kv_reads_saved=100 * (1 - reads / base_reads) if base_reads else 0,
            recomputed_tokens=sum(trial["vision"]["recomputed_tokens"] for trial in ours),
        )

    def as_json(self) -> dict[str, Any]:
        return {k: v._asdict() if isinstance(v, Interval) else v for k, v in vars(self).items()}


def is_right(trial: Trial) -> bool:
    return bool(trial["verdict"] == "correct")


def score_all(table: Table, bound: float) -> dict[str, Score]:
    return {name: Score.of(trials, table[OFF.name], bound) for name, trials in table.items()}


def as_cells(scores: dict[str, Score]) -> list[list[str]]:
    """A table with its header."""
    header = (
        "policy;accuracy, %;difference from off;tokens;truncated;withdrawn;revisits;KV reads saved;"
    )
    cells = [header.split(";")]
    for name, score in scores.items():
        compared = name != OFF.name
        counts = (str(count) for count in (score.truncated, score.withdrawn, score.revisits))
        cells.append(
            [
                name,
                f"{score.accuracy}",
                f"{score.difference:+}" * compared,
                f"{score.mean_tokens:.0f}",
                *counts,
                f"{score.kv_reads_saved:.0f}%" * compared,
                score.conclusion * compared,
            ]
        )
    return cells
