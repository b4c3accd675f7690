"""Finds the cheapest option whose loss stays within a bound, and writes it as a profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import median
from typing import Any

import tomlkit

from lookaway.core.errors import LookawayError
from lookaway.evaluation.arms import OFF, TOLERANCES, Arm
from lookaway.evaluation.scores import Score, score_all
from lookaway.evaluation.trials import Trials
from lookaway.problems.keyed import KeyedProblem
from radix_ext.policy.profiles import Profile
from radix_ext.policy.rules import CHECKED_GLIMPSE

FEWEST_PROBLEMS = 20
_SHARES_OF_AN_ANSWER = (1 / 8, 1 / 4, 1 / 2, 3 / 4)


@dataclass(frozen=True)
class Calibration:
    bound: float
    candidates: dict[str, Score]
    """On the half of the problems that chooses."""
    chosen: Arm | None
    check: Score | None
    """Of the chosen one, on the other half."""

    @property
    def confirmed(self) -> bool:
        return bool(self.check and _passes(self.check, self.bound))

    def describe(self) -> str:
        if not (self.chosen and self.check):
            return (
                f"No setting was tested, saved reads and lost at most {self.bound:g} points. "
                "Keep the default, `auto`, or give more problems that the model can solve."
            )
        check = self.check
        found = (
            f"{self.chosen.name} was the cheapest. On {check.problems:,} other problems it saves "
            f"{check.kv_reads_saved:.0f}% of the reads, and differs by {check.difference:+} points"
        )
        if self.confirmed:
            return f"{found}. By its interval: {check.conclusion}. {self._beside_the_default}"
        return f"{found}. That does not confirm it, so no profile is written."

    def as_json(self) -> dict[str, Any]:
        return {
            "candidates": {name: score.as_json() for name, score in self.candidates.items()},
            "chosen": self.chosen and self.chosen.option,
            "check": self.check and self.check.as_json(),
            "confirmed": self.confirmed,
        }

    def profile_text(self, profile: Profile) -> str:
        assert self.chosen
        fields, option = profile.model_dump(mode="json", exclude_defaults=True), self.chosen.option
        if option["policy"] == "checked":
            # `auto` has the same bound, and costs nothing while withdrawal would not pay.
            fields["vision"] = {"policy": "auto", "tolerance": option["tolerance"]}
        else:
            fields |= {"default_after": option["after"], "vision": option}
        return f"# {self.describe()}\n{tomlkit.dumps(fields)}"

    @property
    def _beside_the_default(self) -> str:
        if self.chosen and self.chosen.option["policy"] == "checked":
            return "The profile gives its tolerance to `auto`."
        return "Unlike `auto` it checks nothing, so use it only on problems like these."


def calibrate(trials: Trials, items: Sequence[KeyedProblem], bound: float) -> Calibration:
    choosing, checking = split(items)
    kept = trials.run("off", choosing, lambda _: [OFF]).get(OFF.name)
    if not (kept and checking):
        raise LookawayError("calibration needs answered problems on two or more images; add some")
    arms = candidates(
        median(trial["tokens"] for trial in kept.values()), bool(trials.profile.markers)
    )
    scores = score_all(trials.run("choosing", choosing, lambda _: [OFF, *arms]), bound)
    passing = [arm for arm in arms if arm.name in scores and _passes(scores[arm.name], bound)]
    chosen = min(passing, key=lambda arm: scores[arm.name].kv_reads, default=None)
    if not chosen:
        return Calibration(bound, scores, None, None)
    table = trials.run("confirming", checking, lambda _: [OFF, chosen])
    return Calibration(bound, scores, chosen, score_all(table, bound).get(chosen.name))


def split(items: Sequence[KeyedProblem]) -> tuple[list[KeyedProblem], list[KeyedProblem]]:
    """At random, but problems that share an image stay on one side."""
    groups: dict[tuple[str, ...], list[KeyedProblem]] = {}
    for item in items:
        images = tuple(source.identity() for source in item.images)
        groups.setdefault(images or (item.id,), []).append(item)
    halves: tuple[list[KeyedProblem], list[KeyedProblem]] = [], []
    for group in Random(0).sample(list(groups.values()), len(groups)):
        min(halves, key=len).extend(group)
    return halves


def candidates(usual_tokens: float, reasons: bool) -> list[Arm]:
    variants: list[dict[str, Any]] = [{}, {"glimpse": CHECKED_GLIMPSE}, {"max_revisits": 2}]
    if reasons:
        variants.append({"max_revisits": 2, "for_answer": True})
    afters = sorted({round(share * usual_tokens) for share in _SHARES_OF_AN_ANSWER})
    # `checked` comes first, so that it wins a tie.
    return [
        *(Arm.of({"policy": "checked", "tolerance": tolerance}) for tolerance in TOLERANCES),
        *(Arm.of({"policy": "mvw", **each}, after) for after in afters for each in variants),
    ]


def _passes(score: Score, bound: float) -> bool:
    return score.tested and score.difference.value >= -bound and score.kv_reads_saved > 0
