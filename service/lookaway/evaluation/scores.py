"""One arm's accuracy beside that of `off` on the same problems, and what may be concluded."""

from dataclasses import dataclass
from typing import Self

from lookaway.evaluation import intervals
from lookaway.evaluation.arms import OFF
from lookaway.evaluation.effects import Effect, acted, effect_of, is_truncated
from lookaway.evaluation.intervals import Interval
from lookaway.evaluation.trials import Table, Trial

_Pair = tuple[Trial, Trial]
"""One problem under an arm, and under `off`."""


@dataclass(frozen=True)
class Score(Effect):
    accuracy: Interval
    difference: Interval
    gained: int
    lost: int
    undecided: int
    """These and the truncated count as wrong."""
    tested: bool
    """Whether a loss could have shown at all."""
    conclusion: str

    @classmethod
    def of(cls, trials: dict[str, Trial], baseline: dict[str, Trial], bound: float) -> Self:
        pairs = [(trial, baseline[id]) for id, trial in trials.items()]
        right, base = _outcomes(pairs)
        gained, lost = intervals.flips(right, base)
        untested = _why_untested(pairs)
        return cls(
            **vars(effect_of(trials, baseline)),
            accuracy=intervals.accuracy(right),
            difference=intervals.difference(right, base),
            gained=gained,
            lost=lost,
            undecided=sum(trial["verdict"] == "undecided" for trial in trials.values()),
            tested=not untested,
            conclusion=f"not tested: {untested}" if untested else _conclusion(pairs, bound),
        )

    def cells(self) -> dict[str, str]:
        return {
            "accuracy, %": f"{self.accuracy}",
            "difference from off": f"{self.difference:+}",
            **super().cells(),
            "conclusion": self.conclusion,
        }


def is_right(trial: Trial) -> bool:
    return bool(trial["verdict"] == "correct")


def score_all(table: Table, bound: float) -> dict[str, Score]:
    return {name: Score.of(trials, table[OFF.name], bound) for name, trials in table.items()}


def _why_untested(pairs: list[_Pair]) -> str | None:
    if not (changed := [pair for pair in pairs if acted(*pair)]):
        return "it did not act"
    if all(is_truncated(kept) for _, kept in changed):
        return "off's answers were cut off; raise --max-tokens"
    if not any(is_right(kept) for _, kept in changed):
        return "off got none right where it acted"
    return None


def _conclusion(pairs: list[_Pair], bound: float) -> str:
    """A problem that could not have shown a loss must not narrow the interval that rules it out."""
    outcomes = _outcomes(pairs)
    telling = [
        (trial, kept)
        for trial, kept in pairs
        if acted(trial, kept) and kept["verdict"] in ("correct", "incorrect")
    ]
    overall, where_tested = (intervals.difference(*each) for each in (outcomes, _outcomes(telling)))
    if where_tested.low < -bound <= overall.low:
        return f"cannot tell: only {len(telling):,} of {len(pairs):,} problems tested it"
    return intervals.conclusion(*outcomes, bound)


def _outcomes(pairs: list[_Pair]) -> tuple[list[bool], list[bool]]:
    return [is_right(trial) for trial, _ in pairs], [is_right(kept) for _, kept in pairs]
