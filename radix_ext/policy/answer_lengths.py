"""How long answers turn out to be."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_REMEMBERED = 1024
_GUESSES = np.arange(512, 8192, 512)
"""Lengths of a model that reasons. They stand in for those that no answer has reached yet."""


class AnswerLengths:
    """The Kaplan-Meier estimate. An answer that was cut short says only that it got that far."""

    def __init__(self) -> None:
        self._lengths: deque[int] = deque(maxlen=_REMEMBERED)
        self._stopped: deque[bool] = deque(maxlen=_REMEMBERED)

    def record(self, length: int, stopped: bool) -> None:
        self._lengths.append(length)
        self._stopped.append(stopped)

    def survival(self, ages: Sequence[int], steps: NDArray[np.int64]) -> NDArray[np.float64]:
        """[answer, step]: the chance that an answer of that age outlives so many more steps."""
        lengths = np.array(self._lengths, np.int64)
        ends, counts = np.unique(lengths[np.array(self._stopped, bool)], return_counts=True)
        reached = np.sort(np.concatenate([lengths, ages]))
        # One more that never ends, so that a few short answers do not rule out long ones.
        at_risk = len(reached) - np.searchsorted(reached, ends) + 1
        guesses = _GUESSES[reached[-1] < _GUESSES]
        ends = np.concatenate([ends, guesses])
        hazards = np.concatenate([counts / at_risk, 1 / np.arange(len(guesses) + 1, 1, -1)])
        outlived = np.concatenate([[1.0], np.cumprod(1 - hazards)])
        later = np.asarray(ages)[:, None] + np.concatenate([[0], steps])
        shares = outlived[np.searchsorted(ends, later, side="right")]
        return shares[:, 1:] / shares[:, :1]
