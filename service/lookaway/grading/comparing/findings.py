"""What a comparison finds, and what it is held to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from lookaway.grading import Verdict
from lookaway.grading.schema import PartGrade
from lookaway.grading.values.kinds import Guide


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    why: str
    parts: tuple[PartGrade, ...] = ()

    @property
    def is_correct(self) -> bool:
        return self.verdict == "correct"


@dataclass(frozen=True)
class Rules:
    guide: Guide
    precision: int | None = None
    tolerance: float | str | None = None
    ordered: bool | None = None


SAME = Finding("correct", "It matches the key.")


def differs(why: str = "Its value differs from the key's.") -> Finding:
    return Finding("incorrect", why)


def unsure(why: str) -> Finding:
    return Finding("undecided", why)


def best(findings: Iterable[Finding]) -> Finding:
    """For when any one will do."""
    return min(findings, key=lambda each: ("correct", "undecided", "incorrect").index(each.verdict))


def worst(findings: Iterable[Finding]) -> Finding:
    """For when all are needed."""
    return min(findings, key=lambda each: ("incorrect", "undecided", "correct").index(each.verdict))


def of_parts(findings: dict[str, Finding]) -> Finding:
    parts = tuple(PartGrade(label=k, verdict=f.verdict, reason=f.why) for k, f in findings.items())
    overall = worst(findings.values())
    labels = ", ".join(part.label for part in parts if part.verdict == overall.verdict)
    why = (
        "Every part matches the key."
        if overall.is_correct
        else f"{overall.verdict.title()}: {labels}."
    )
    return replace(overall, why=why, parts=parts)
