"""Whose verdict a result holds. Only the grader's, on a student's work, is a mark."""

from collections import Counter
from enum import StrEnum

from lookaway.core.json_type import Json


class VerdictKind(StrEnum):
    MARK = "mark"
    OPINION = "model's opinion"
    OWN_ANSWER = "model's own answer"


_HEADINGS = {
    VerdictKind.MARK: "Marks",
    VerdictKind.OPINION: "No key, so only the model's opinion",
    VerdictKind.OWN_ANSWER: "The model's own answers",
}


def kind_of(result: Json) -> VerdictKind | None:
    if not result.get("verdict"):
        return None
    if result["task"] != "check":
        return VerdictKind.OWN_ANSWER
    return VerdictKind.OPINION if result.get("verdict_by") == "model" else VerdictKind.MARK


def counted(results: list[Json], name: str) -> str:
    counts = Counter(result[name] for result in results)
    return ", ".join(f"{count:,} {value}" for value, count in counts.most_common())


def describe_verdicts(results: list[Json]) -> list[str]:
    """A sentence for each kind."""
    return [
        f"{heading}: {counted(some, 'verdict')}."
        for kind, heading in _HEADINGS.items()
        if (some := [result for result in results if kind_of(result) == kind])
    ]
