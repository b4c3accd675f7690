"""The stages that a problem passes, and what becomes of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lookaway.core.json_type import Json
from lookaway.distill.judging import Judging, Response
from lookaway.distill.reflection import count_reflections, prune
from lookaway.distill.teachers import Attempt, Teacher
from lookaway.problems.keyed import KeyedProblem

STAGES = ("read", "teacher", "rejection", "length", "pruning", "export")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    best_of: int = 8
    temperature: float = 1
    min_length: int = 200
    max_length: int = 8000
    max_reflections: int = 25
    looks: int = 1


@dataclass
class Outcome:
    place: str
    response: Response | None = None
    """The right one that was chosen."""
    resampled: bool = False
    pruned: int = 0
    """Cues that were cut."""
    dropped_at: str | None = None
    why: str | None = None

    def drop(self, stage: str, why: str) -> None:
        self.dropped_at, self.why = stage, why


def distill(
    items: Sequence[KeyedProblem],
    teacher: Teacher,
    judging: Judging,
    recipe: Recipe,
    sampling: Json,
) -> list[Outcome]:
    def ask(stage: str, attempts: list[Attempt], temperature: float) -> None:
        if attempts:
            results = teacher.answer(stage, attempts, sampling | {"temperature": temperature})
            responses = [Response.of(a.item, r) for a, r in zip(attempts, results, strict=True)]
            judging.decide(responses)
            for response in responses:
                tried[response.item.id].append(response)

    tried: dict[str, list[Response]] = {item.id: [] for item in items}
    ask("first pass", [Attempt(item, 0) for item in items], 0)
    failed = [item for item in items if tried[item.id][0].verdict not in ("correct", "error")]
    again = [Attempt(item, n + 1) for item in failed for n in range(recipe.best_of)]
    ask("resampling", again, recipe.temperature)
    return [choose(responses, recipe) for responses in tried.values()]


def choose(responses: list[Response], recipe: Recipe) -> Outcome:
    """Among one problem's responses, of which the first is the greedy one."""
    first = responses[0]
    outcome = Outcome(first.item.place, resampled=len(responses) > 1)
    if first.fault:
        outcome.drop("teacher", first.fault)
    elif right := [response for response in responses if response.verdict == "correct"]:
        outcome.response = min(right, key=lambda response: response.tokens)
        _filter(outcome, outcome.response, recipe)
    else:
        verdicts = Counter(
            each.verdict if each.verdict_by == "grader" else f"{each.verdict} ({each.verdict_by})"
            for each in responses
        )
        counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
        outcome.drop("rejection", f"no right answer: {counts}")
    return outcome


def _filter(outcome: Outcome, response: Response, recipe: Recipe) -> None:
    if not recipe.min_length <= response.tokens <= recipe.max_length:
        limits = f"--min-length {recipe.min_length} to --max-length {recipe.max_length}"
        return outcome.drop("length", f"{response.tokens} tokens, outside {limits}")
    part = "reasoning" if response.reasoning else "text"
    chain = getattr(response, part)
    setattr(response, part, pruned := prune(chain, recipe.max_reflections))
    left = count_reflections(pruned)
    outcome.pruned = count_reflections(chain) - left
    if left > recipe.max_reflections:
        outcome.drop(
            "pruning", f"its conclusion has {left} reflection words; raise --max-reflections"
        )
