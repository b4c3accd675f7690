"""The report's plots."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL.Image import Image

from lookaway.evaluation.intervals import Interval
from lookaway.images.data_urls import encode_data_url


def as_url(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return encode_data_url(buffer.getvalue(), "PNG")


def against_savings(label: str, points: dict[str, tuple[float, Interval]]) -> Figure:
    """Each arm's KV reads saved, and its figure. Open markers show arms that lie on one another."""
    figure, (axes,) = _figure(1)
    for (name, (saved, (value, low, high))), marker in zip(points.items(), cycle("osD^v<>p")):
        bar = [[max(value - low, 0)], [max(high - value, 0)]]
        axes.errorbar(saved, value, bar, fmt=marker, ms=9, mfc="none", capsize=3, label=name)
    axes.set(xlabel="KV reads saved against off, %", ylabel=label)
    axes.grid(alpha=0.3)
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
