"""What one request reads and holds at each decode step, with and without checks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookaway.plan.checks import CheckCounts


@dataclass(frozen=True)
class Workload:
    image_tokens: int
    text_tokens: int
    output_tokens: int
    after: int
    restored_tokens: int = 0
    """Output tokens for which the image is back, where nothing is checked."""
    shared: bool = False
    requests: int | None = None
    """Sent at once. None is a queue that never empties."""
    glimpse: float = 0


class Timeline(NamedTuple):
    """The arrays are in tokens, with an entry for each step."""

    text: NDArray[np.int64]
    image_read: NDArray[np.int64]
    image_held: NDArray[np.int64]
    counts: CheckCounts = CheckCounts()


def unchecked(workload: Workload, withdraws: bool) -> Timeline:
    """Restores are taken as one look, half-way through the absence."""
    steps = np.arange(workload.output_tokens)
    back = (workload.after + workload.output_tokens - workload.restored_tokens) // 2
    looking = (back <= steps) & (steps < back + workload.restored_tokens)
    in_view = (steps < workload.after) | looking | (not withdraws)
    image = np.where(in_view, workload.image_tokens, _glimpse_tokens(workload))
    return Timeline(workload.text_tokens + 1 + steps, image, image)


def checked(workload: Workload, counts: CheckCounts) -> Timeline:
    """Checks are staggered, so each step after the withdrawal gets the mean of all of them."""
    whole, glimpse = workload.image_tokens, _glimpse_tokens(workload)
    if not (counts.checks and whole):
        return unchecked(workload, withdraws=False)
    after, left = workload.after, workload.output_tokens - workload.after
    steps = math.ceil(counts.looking + counts.drafted)
    text = np.concatenate([np.arange(after), after + np.arange(steps) * left // steps])

    def image(whole_steps: float) -> NDArray[np.int64]:
        mean = glimpse + (whole - glimpse) * min(whole_steps / steps, 1)
        return np.repeat([whole, round(mean)], [after, steps])

    # A check holds the whole image for about as long as a step takes.
    read, held = image(counts.looking), image(counts.looking + counts.checks)
    return Timeline(workload.text_tokens + 1 + text, read, held, counts)


def _glimpse_tokens(workload: Workload) -> int:
    return math.ceil(workload.glimpse * workload.image_tokens)
