"""Who asks what. It follows from the plan's seed, and not from the policy or the service's pace."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from loadtest.traffic.plan import Plan
from lookaway.bench.lengths import draw_length

_TOKENS_IN_A_CHUNK = 6
"""At most, under load. A check sends more, so its answer may end before the client leaves."""


@dataclass(frozen=True)
class Turn:
    question: str
    tokens: int
    think_seconds: float = 0
    leave_after_seconds: float | None = None
    leave_after_chunks: int | None = None


@dataclass(frozen=True)
class Visit:
    """One person's conversation about one image."""

    image: int
    turns: list[Turn]


def visits(plan: Plan) -> Iterator[Visit]:
    """With `plan.requests` turns in all."""
    random, scenario, left = Random(plan.seed), plan.scenario, plan.requests
    for number in itertools.count():
        if not left:
            return
        count = min(random.randint(1, scenario.most_turns), left)
        left -= count
        image = random.randrange(plan.worksheets) if scenario.shares_images else number
        yield Visit(image, [_turn(plan, random, number, place) for place in range(count)])


def batch_items(plan: Plan) -> list[Visit]:
    """Their images have negative numbers, which chat never uses."""
    random = Random(f"batch {plan.seed}")
    return [Visit(-1 - n, [_turn(plan, random, n, 0)]) for n in range(plan.batch_items)]


def arrival_times(seed: int, per_second: float) -> Iterator[float]:
    """A Poisson process."""
    random = Random(f"arrivals {seed}")
    return itertools.accumulate(random.expovariate(per_second) for _ in itertools.count())


def _turn(plan: Plan, random: Random, visit: int, place: int) -> Turn:
    tokens = draw_length(random, plan.scale)
    if place:
        return Turn(f"Explain step {place}.", tokens, plan.think * random.expovariate(1))
    question = f"Solve problem {visit + 1}."
    if plan.scenario.hangs_up and visit % 3 == 1:
        # From 3 ms to 1 s: in the upload, the queue or the prefill. At the latest, at the answer.
        seconds = 10 ** random.uniform(-2.5, 0)
        return Turn(question, tokens, leave_after_seconds=seconds, leave_after_chunks=0)
    if plan.scenario.hangs_up and visit % 3 == 2:
        chunks = random.randint(1, max(tokens // _TOKENS_IN_A_CHUNK, 1))
        return Turn(question, tokens, leave_after_chunks=chunks)
    return Turn(question, tokens)
