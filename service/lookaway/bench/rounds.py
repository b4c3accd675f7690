"""Runs a case: its contenders take turns at each point, round after round."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from lookaway.bench.contenders import Ask, Contender, Engine
from lookaway.bench.figures import Run, figures_of, seconds_of
from lookaway.bench.workloads import Work
from lookaway.core.errors import EngineError
from lookaway.models.model import has_gpu

_PREFILL_SHARE = 5
"""Prefill is timed apart, on one in so many requests, with answers of one token."""
_WARM_UP_TOKENS = 40
"""Enough for a first check."""


@dataclass(frozen=True)
class Case:
    summary: str
    points: dict[str, Work]
    contenders: tuple[Contender, ...]
    """Ours comes first."""
    rounds: int = 3
    times_prefill: bool = True
    baseline: str | None = None
    """The contender that all the others are also compared with."""


def take_turns(case: Case) -> Iterator[tuple[str, Contender, Run]]:
    """Each run as it ends, with its point."""
    running: dict[Engine, Ask] = {}
    with ExitStack() as engines:
        for number in range(case.rounds):
            for point, work in case.points.items():
                for contender in case.contenders[:: (-1) ** number]:
                    if contender.once and number:
                        continue
                    engine = contender.engine
                    if engine not in running:
                        if has_gpu():  # Each takes all of its memory.
                            engines.close()
                            running.clear()
                        running[engine] = engines.enter_context(engine.start(**engine.settings))
                    if not number or has_gpu():
                        _warm_up(running[engine], contender, work)
                    yield (
                        point,
                        contender,
                        _run(running[engine], contender, work, case.times_prefill),
                    )


def _warm_up(ask: Ask, contender: Contender, work: Work) -> None:
    ask(Work(1, work.image_tokens, output_tokens=_WARM_UP_TOKENS, after=2), contender.policy)


def _run(ask: Ask, contender: Contender, work: Work, times_prefill: bool) -> Run:
    answers = ask(replace(work, rejections=contender.rejections), contender.policy)
    if [answer.facts["completion_tokens"] for answer in answers] != work.lengths:
        raise EngineError(f"{contender.name} did not write answers of the lengths asked for")
    prefill = 0.0
    if times_prefill:
        count = -(-work.requests // _PREFILL_SHARE)
        sample = replace(work, requests=count, output_tokens=1, varied=False, restores=0)
        prefill = seconds_of(ask(sample, contender.policy)) * (
            1 if work.shared else work.requests / count
        )
    return figures_of(answers, prefill)
