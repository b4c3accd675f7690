"""95% intervals for an accuracy, and for the difference of two on the same problems."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_Z = 1.96


class Interval(NamedTuple):
    """In points, out of 100."""

    value: float
    low: float
    high: float

    def __format__(self, sign: str) -> str:
        return "{:{s}.1f} ({:{s}.1f} to {:{s}.1f})".format(*self, s=sign)


def accuracy(right: Sequence[bool]) -> Interval:
    """Wilson's."""
    count, share = len(right), sum(right) / len(right)
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
    return Interval(100 * share, 100 * max(centre - half, 0), 100 * min(centre + half, 1))


def difference(right: Sequence[bool], baseline: Sequence[bool]) -> Interval:
    """Bonett and Price's, which stays wide when a small sample has no flips."""
    gained, lost = flips(right, baseline)
    count = len(right) + 2
    centre = (gained - lost) / count
    half = _Z * math.sqrt(((gained + lost + 2) / count - centre**2) / count)
    value = (gained - lost) / len(right)
    return Interval(100 * value, 100 * max(centre - half, -1), 100 * min(centre + half, 1))


def flips(right: Sequence[bool], baseline: Sequence[bool]) -> tuple[int, int]:
    """How many were gained, and how many lost."""
    pairs = list(zip(right, baseline, strict=True))
    return pairs.count((True, False)), pairs.count((False, True))


def conclusion(right: Sequence[bool], baseline: Sequence[bool], bound: float) -> str:
    """Whether the loss is within `bound` points."""
    change = difference(right, baseline)
    if change.low >= -bound:
        return f"loses at most {bound:g} points"
    if change.high < -bound:
        return f"loses more than {bound:g} points"
    # The size at which the interval would be no wider than the bound on each side.
    flipped, margin = sum(flips(right, baseline)) / len(right), bound / 100
    needed = max(_Z**2 * flipped / margin**2, _Z * math.sqrt(2) / margin)
    if needed <= len(right):
        return f"too close to {bound:g} points to tell"
    return f"too few problems to tell; about {float(f'{needed:.1g}'):,.0f} are needed"
