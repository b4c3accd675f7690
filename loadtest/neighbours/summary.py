"""From the outcomes of the three phases to figures, a table and a verdict."""

import math
from collections import Counter
from statistics import median

from loadtest.neighbours.plan import MISBEHAVING, SMALL_CHATS, WELL_BEHAVED
from loadtest.traffic.outcomes import FINISHED, Outcome
from lookaway.core.json_type import Json

TARGET_RATIO = 2

Phases = dict[str, dict[str, list[Outcome]]]


def summarise(phases: Phases) -> Json:
    figures = {phase: _figures(outcomes) for phase, outcomes in phases.items()}
    well, badly = (figures[phase]["first_token_median"] for phase in (WELL_BEHAVED, MISBEHAVING))
    ratio = badly / well if well and badly else None
    faults = [
        f"{phase}: {one['errors']} of {one['chats']} small chats failed"
        for phase, one in figures.items()
        if one["errors"]
    ]
    if ratio and ratio > TARGET_RATIO:
        faults.append(f"the ratio is {ratio:.2f}, above the target of {TARGET_RATIO}")
    return {"phases": figures, "ratio": ratio, "faults": faults}


def _figures(outcomes: dict[str, list[Outcome]]) -> Json:
    chats = outcomes[SMALL_CHATS]
    waits = sorted(map(_wait, chats))
    theirs = [one for name in outcomes.keys() - {SMALL_CHATS} for one in outcomes[name]]
    return {
        "chats": len(chats),
        "errors": sum(chat.status != FINISHED for chat in chats),
        "first_token_median": _finite(median(waits)),
        "first_token_p90": _finite(waits[math.ceil(0.9 * len(waits)) - 1]),
        "first_token_longest": _finite(waits[-1]),
        "neighbour_tokens": sum(one.answer.tokens for one in theirs if one.answer),
        "statuses": {
            name: dict(sorted(Counter(one.status for one in ones).items()))
            for name, ones in outcomes.items()
        },
    }


def _wait(chat: Outcome) -> float:
    """Leaving out a chat that got no token would make a frozen service look fast."""
    return math.inf if chat.first_token is None else chat.first_token - chat.sent


def _finite(seconds: float) -> float | None:
    return seconds if math.isfinite(seconds) else None


def as_cells(summary: Json) -> list[list[str]]:
    phases = summary["phases"].values()

    def times(label: str, name: str) -> list[str]:
        return [label, *("never" if one[name] is None else f"{one[name]:.2f} s" for one in phases)]

    def statuses(name: str) -> list[str]:
        counts = (one["statuses"].get(name, {}).items() for one in phases)
        return [name, *(", ".join(f"{n:,} x {status}" for status, n in one) for one in counts)]

    return [
        ["", *summary["phases"]],
        times("first token, median", "first_token_median"),
        times("first token, 90th percentile", "first_token_p90"),
        times("first token, longest", "first_token_longest"),
        ["errors", *(str(one["errors"]) for one in phases)],
        *map(statuses, summary["phases"][MISBEHAVING]["statuses"]),
        ["the neighbour's finished tokens", *(f"{one['neighbour_tokens']:,}" for one in phases)],
    ]
