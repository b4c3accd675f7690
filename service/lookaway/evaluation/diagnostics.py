"""The two papers' diagnostics and ours, each as figures and a plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from statistics import fmean, median
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from lookaway.errors import LookawayError
from lookaway.evaluation import intervals, plots
from lookaway.evaluation.arms import OFF, Arm
from lookaway.evaluation.scores import is_right
from lookaway.evaluation.trials import Row, Trials
from lookaway.stack.problems import Item

NAMES = ("attention", "removal", "vtw", "agreement")
_EIGHTHS = 8


@dataclass(frozen=True)
class Finding:
    text: str
    figures: dict[str, Any]
    plot: Figure


def removal(trials: Trials, items: Sequence[Item], kept: dict[str, Row]) -> Finding:
    """The image leaves at each eighth of the length that the answer had with it."""

    def arms(item: Item) -> list[Arm]:
        # Unlike `mvw`, this does not also withdraw when the reasoning ends.
        option = {"policy": "auto", "max_revisits": 0}
        step = kept[item.id]["tokens"] / _EIGHTHS
        return [*(Arm(f"{k}/8", option | {"after": int(k * step)}) for k in range(_EIGHTHS)), OFF]

    table = trials.run("removal", items, arms)
    points = {
        name: intervals.accuracy(list(map(is_right, rows.values()))) for name, rows in table.items()
    }
    return _accuracies("Accuracy by the part of the answer after which the image leaves", points)


def on_the_reference(
    trials: Trials, names: list[str], items: Sequence[Item], kept: dict[str, Row]
) -> dict[str, Finding]:
    from lookaway.evaluation.measurements import Measurer  # Imports torch.

    measurer, journal = Measurer(trials, names), trials.journal
    rows: dict[str, list[tuple[Item, Row]]] = {name: [] for name in names}
    for item in tqdm(items, desc=", ".join(names), unit="problem"):
        for name in names:
            digest = item.digest(trials.model, trials.sampling, name, kept[item.id])
            if digest not in journal.results:
                journal.note_result(digest, measurer.measure(name, item, kept[item.id]))
            rows[name].append((item, journal.results[digest]))
    return {name: _FINDINGS[name](found) for name, found in rows.items()}


def _attention(rows: list[tuple[Item, Row]]) -> Finding:
    shares = [np.array(row["shares"]).T for _, row in rows]
    by_step = np.array(_means_by_step(shares))
    tenth = max(len(by_step) // 10, 1)
    early, late = float(by_step[:tenth].mean()), float(by_step[-tenth:].mean())
    item, first = rows[0]
    picture = item.pictures[0].read()
    assert picture
    return Finding(
        f"The image gets {early:.1%} of the attention in the first {tenth} steps, and "
        f"{late:.1%} in the last {tenth} of {len(by_step)}.",
        {"by_step": by_step.mean(1).tolist(), "by_layer": by_step.mean(0).tolist()},
        plots.attention(by_step, picture.as_shown(1 << 19), np.array(first["map"])),
    )


def _agreement(rows: list[tuple[Item, Row]]) -> Finding:
    answers = [row["agrees"] for _, row in rows if row["agrees"]]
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


def _vtw(rows: list[tuple[Item, Row]]) -> Finding:
    points = {
        layers: intervals.accuracy([is_right(row[layers]) for _, row in rows])
        for layers in rows[0][1]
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


_FINDINGS: dict[str, Callable[[list[tuple[Item, Row]]], Finding]] = {
    "attention": _attention,
    "agreement": _agreement,
    "vtw": _vtw,
}
