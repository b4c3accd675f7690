"""The report's plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL.Image import Image

from lookaway.evaluation.intervals import Interval
from lookaway.evaluation.scores import Score


def accuracy_against_savings(scores: dict[str, Score]) -> Figure:
    figure, (axes,) = _figure(1)
    for name, score in scores.items():
        value, low, high = score.accuracy
        bar = [[max(value - low, 0)], [max(high - value, 0)]]
        axes.errorbar(score.kv_reads_saved, value, bar, fmt="o", capsize=3, label=name)
    axes.set(xlabel="KV reads saved against off, %", ylabel="accuracy, %")
    figure.legend(loc="outside right upper", fontsize=8)
    return figure


def accuracies(title: str, points: dict[str, Interval]) -> Figure:
    figure, (axes,) = _figure(1)
    values, lows, highs = zip(*points.values(), strict=True)
    axes.plot(list(points), values, "o-")
    axes.fill_between(list(points), lows, highs, alpha=0.15)
    axes.set(xlabel=title, ylabel="accuracy, %")
    return figure


def attention(by_step: NDArray[Any], image: Image, heat: NDArray[Any]) -> Figure:
    """`by_step` is [steps, layers]."""
    figure, (mean, layers, over) = _figure(3)
    mean.plot(100 * by_step.mean(1))
    mean.set(xlabel="output step", ylabel="attention on the image, %", ylim=(0, None))
    figure.colorbar(layers.imshow(100 * by_step.T, aspect="auto", origin="lower"), label="%")
    layers.set(xlabel="output step", ylabel="attention layer")
    over.imshow(image)
    # A few tokens soak up attention whatever they show, and would hide the rest.
    top = np.percentile(heat, 97)
    over.imshow(heat, "inferno", alpha=0.55, vmax=top, extent=(0, image.width, image.height, 0))
    over.set(xlabel="the first problem", xticks=[], yticks=[])
    return figure


def agreement(by_step: Sequence[float], runs: Sequence[int]) -> Figure:
    figure, (steps, lengths) = _figure(2)
    steps.plot(100 * np.array(by_step))
    steps.set(xlabel="output step", ylabel="same next token, %", ylim=(0, 102))
    lengths.hist(runs, bins=30)
    lengths.set(xlabel="tokens in a run of agreement", ylabel="runs")
    return figure


def _figure(panels: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    return figure, figure.subplots(1, panels, squeeze=False)[0]
