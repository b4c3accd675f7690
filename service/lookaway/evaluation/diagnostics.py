"""The two papers' diagnostics and ours, each as figures and a plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from statistics import fmean, median
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lookaway.core.errors import LookawayError
from lookaway.core.terminal import Progress
from lookaway.evaluation import intervals, plots
from lookaway.evaluation.arms import OFF, Arm
from lookaway.evaluation.scores import is_right
from lookaway.evaluation.trials import Trial, Trials
from lookaway.problems.keyed import KeyedProblem

NAMES = ("attention", "removal", "vtw", "agreement")
_EIGHTHS = 8


@dataclass(frozen=True)
class Finding:
    text: str
    figures: dict[str, Any]
    plot: Figure


def removal(trials: Trials, items: Sequence[KeyedProblem], kept: dict[str, Trial]) -> Finding:
    """The image leaves at each eighth of the length that the answer had with it."""

    def arms(item: KeyedProblem) -> list[Arm]:
        step = kept[item.id]["tokens"] / _EIGHTHS
        return [*(Arm(f"{k}/8", _leaving_at(int(k * step))) for k in range(_EIGHTHS)), OFF]

    if OFF.name not in (table := trials.run("removal", items, arms)) or len(table) == 1:
        raise LookawayError("`removal` got no answers; the lines above say why")
    points = {
        name: intervals.accuracy(list(map(is_right, results.values())))
        for name, results in table.items()
    }
    return _accuracies("Accuracy by the part of the answer after which the image leaves", points)


def _leaving_at(token: int) -> dict[str, Any]:
    """`after` would count reasoning alone, and end with it. A look counts every output token."""
    look = {"revisit_at": [0], "look_for": token} if token else {}
    return {"policy": "mvw", "after": 0, **look}


def on_the_masked_model(
    trials: Trials, names: list[str], items: Sequence[KeyedProblem], kept: dict[str, Trial]
) -> dict[str, Finding]:
    from lookaway.evaluation.measurements import Measurer  # Imports torch.

    measurer, journal = Measurer(trials, names), trials.journal
    results: dict[str, list[tuple[KeyedProblem, Trial]]] = {name: [] for name in names}
    with Progress(", ".join(names), len(items)) as bar:
        for item in items:
            for name in names:
                asked = trials.model, trials.sampling, name, kept[item.id]
                digest = item.digest(*asked, *trials.weights)
                if digest not in journal.results:
                    journal.note_result(digest, measurer.measure(name, item, kept[item.id]))
                results[name].append((item, journal.results[digest]))
            bar.advance()
    return {name: _FINDINGS[name](found) for name, found in results.items()}


def _attention(results: list[tuple[KeyedProblem, Trial]]) -> Finding:
    shares = [np.array(trial["shares"]).T for _, trial in results]
    by_step = np.array(_means_by_step(shares))
    tenth = max(len(by_step) // 10, 1)
    early, late = float(by_step[:tenth].mean()), float(by_step[-tenth:].mean())
    item, first = results[0]
    image = item.images[0].read()
    assert image
    return Finding(
        f"The image gets {early:.1%} of the attention in the first {tenth} steps, and "
        f"{late:.1%} in the last {tenth} of {len(by_step)}.",
        {"by_step": by_step.mean(1).tolist(), "by_layer": by_step.mean(0).tolist()},
        plots.attention(by_step, image.as_shown(1 << 19), np.array(first["map"])),
    )


def _agreement(results: list[tuple[KeyedProblem, Trial]]) -> Finding:
    answers = [trial["agrees"] for _, trial in results if trial["agrees"]]
    if not answers:
        raise LookawayError("every answer is empty, so there is no agreement to measure")
    rate = fmean(agrees for answer in answers for agrees in answer)
    runs = [len(list(run)) for answer in answers for agrees, run in groupby(answer) if agrees] or [
        0
    ]
    by_step = [float(mean) for mean in _means_by_step(answers)]
    return Finding(
        f"Without the image, {rate:.1%} of {sum(map(len, answers)):,} next tokens are the same. "
        f"Runs of agreement have {fmean(runs):.1f} tokens on average, and {median(runs):g} at the "
        "median.",
        {"rate": rate, "mean_run": fmean(runs), "median_run": median(runs), "by_step": by_step},
        plots.agreement(by_step, runs),
    )


def _vtw(results: list[tuple[KeyedProblem, Trial]]) -> Finding:
    points = {
        layers: intervals.accuracy([is_right(trial[layers]) for _, trial in results])
        for layers in results[0][1]
    }
    return _accuracies("Accuracy by the number of layers that see the image (VTW)", points)


def _accuracies(title: str, points: dict[str, intervals.Interval]) -> Finding:
    listed = "; ".join(f"{name}: {interval}" for name, interval in points.items())
    figures = {name: interval._asdict() for name, interval in points.items()}
    return Finding(f"{title}. {listed}.", figures, plots.accuracies(title, points))


def _means_by_step(answers: Sequence[Any]) -> list[Any]:
    """Up to the step that a quarter of the answers reach."""
    steps = ([value for value in step if value is not None] for step in zip_longest(*answers))
    return [np.mean(values, axis=0) for values in steps if 4 * len(values) >= len(answers)]


_FINDINGS: dict[str, Callable[[list[tuple[KeyedProblem, Trial]]], Finding]] = {
    "attention": _attention,
    "agreement": _agreement,
    "vtw": _vtw,
}
