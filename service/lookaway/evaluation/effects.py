"""What an arm did to the answers and what it saved, beside `off`. None of this needs a key."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from lookaway.evaluation import intervals
from lookaway.evaluation.arms import OFF
from lookaway.evaluation.intervals import Interval
from lookaway.evaluation.trials import Table, Trial

_REVISIT_REASONS = ("cue", "revisit_at", "for_answer")
_AGAINST_OFF = ("difference from off", "acted", "KV reads saved", "conclusion")


@dataclass(frozen=True)
class Effect:
    problems: int
    mean_tokens: float
    truncated: int
    acted: int
    """Answers that were written, in part, under another view than `off`'s."""
    withdrawn: int
    """Answers from which the image left."""
    revisits: int
    agreement: Interval | None
    """How many of those in which it acted are `off`'s, letter for letter."""
    checks: int
    rejections: int
    rejections_in_100: float | None
    """Of the output tokens of the answers that were checked. None if none was."""
    answers_with_rejections: int
    dropped_tokens: int
    kv_reads: int
    kv_reads_saved: float
    """In percent of the baseline's, so a longer answer counts against it."""
    recomputed_tokens: int

    def as_json(self) -> dict[str, Any]:
        return {k: v._asdict() if isinstance(v, Interval) else v for k, v in vars(self).items()}

    def cells(self) -> dict[str, str]:
        """Its columns in a table, by their headings."""
        rate = self.rejections_in_100
        return {
            "tokens": f"{self.mean_tokens:.0f}",
            "truncated": str(self.truncated),
            "acted": str(self.acted),
            "same as off, %": "" if self.agreement is None else f"{self.agreement}",
            "rejections in 100": "" if rate is None else f"{rate:.2f}",
            "KV reads saved": f"{round(self.kv_reads_saved)}%",
        }


def effect_of(trials: dict[str, Trial], baseline: dict[str, Trial]) -> Effect:
    ours, theirs = list(trials.values()), [baseline[id] for id in trials]
    changed = [pair for pair in zip(ours, theirs, strict=True) if acted(*pair)]
    # Answers that were sampled with different seeds differ by chance.
    same = [is_same(a, b) for a, b in changed if a.get("seed") == b.get("seed")]
    events = [trial["vision"]["events"] for trial in ours]
    checked_tokens = sum(trial["tokens"] for trial in ours if _count("checks", trial))
    rejections = _count("rejections", *ours)
    reads, base_reads = _count("kv_reads", *ours), _count("kv_reads", *theirs)
    return Effect(
        problems=len(ours),
        mean_tokens=fmean(trial["tokens"] for trial in ours),
        truncated=sum(map(is_truncated, ours)),
        acted=len(changed),
        withdrawn=sum(any(event["kind"] == "withdraw" for event in each) for each in events),
        revisits=sum(event["reason"] in _REVISIT_REASONS for each in events for event in each),
        agreement=intervals.accuracy(same) if same else None,
        checks=_count("checks", *ours),
        rejections=rejections,
        rejections_in_100=100 * rejections / checked_tokens if checked_tokens else None,
        answers_with_rejections=sum(_count("rejections", trial) > 0 for trial in ours),
        dropped_tokens=_count("dropped_tokens", *ours),
        kv_reads=reads,
        kv_reads_saved=100 * (1 - reads / base_reads) if base_reads else 0,
        recomputed_tokens=_count("recomputed_tokens", *ours),
    )


def effects_in(table: Table) -> dict[str, Effect]:
    return {name: effect_of(trials, table[OFF.name]) for name, trials in table.items()}


def acted(trial: Trial, baseline: Trial) -> bool:
    """Whether the image left, was replaced by a copy, or was never there."""
    kinds = {event["kind"] for event in trial["vision"]["events"]}
    left_out = _count("image_tokens", trial) < _count("image_tokens", baseline)
    return bool(kinds & {"withdraw", "reprefill"} or _count("checks", trial) or left_out)


def is_same(trial: Trial, baseline: Trial) -> bool:
    parts = "reasoning", "text", "tool_calls"
    return all(trial.get(part, "") == baseline.get(part, "") for part in parts)


def is_truncated(trial: Trial) -> bool:
    return bool(trial["verdict"] == "truncated")


def as_cells(figures: Mapping[str, Effect]) -> list[list[str]]:
    """A table with its header. A column that is empty throughout is left out."""
    rows = {name: each.cells() for name, each in figures.items()}
    for heading in _AGAINST_OFF:
        rows[OFF.name].pop(heading, None)
    headings = [
        heading
        for heading in figures[OFF.name].cells()
        if any(row.get(heading) for row in rows.values())
    ]
    body = ([name, *(row.get(heading, "") for heading in headings)] for name, row in rows.items())
    return [["policy", *headings], *body]


def _count(field: str, *trials: Trial) -> int:
    """The reports in an older journal lack the fields about checks."""
    return sum(trial["vision"].get(field, 0) for trial in trials)
