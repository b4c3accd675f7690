"""How many more KV slots a batch will come to need. Knows no tensors and no scheduler."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from radix_ext.policy.answer_lengths import AnswerLengths

HORIZON = 4096
"""In decode steps. SGLang reserves for no more."""
_EDGES = [0, *np.unique(np.geomspace(1, HORIZON, 128).round().astype(int)).tolist()]
_STARTS, _ENDS = np.array(_EDGES[:-1]), np.array(_EDGES[1:])
_DEVIATIONS = 2


class Outlook(NamedTuple):
    """One request. Steps count from now."""

    age: int
    """Its output tokens so far."""
    steps_left: int
    may_stop: bool
    """It may end before its limit."""
    own_slots: int
    images: dict[Hashable, int]
    """The tokens of each. Requests that share an image give it the same key."""
    in_view: bool = True
    absences: Sequence[range] = ()
    """The steps in which its images are due to be away."""
    look_share: float = 0
    """The chance that a cue or a rejection has brought them back, in any one of those steps."""
    copied: int = 0
    """The text that it copies when its images leave. Only a sharer keeps the original held."""
    glimpse: int = 0
    """The image tokens that it keeps when its images leave."""
    is_checked: bool = False


def slots_to_reserve(outlooks: Sequence[Outlook], answer_lengths: AnswerLengths) -> int:
    """The peak, above what they hold now, if nothing else is admitted.

    It is the expected peak plus two standard deviations, or room for a check if that is more.
    The horizon is cut into spans. In each, a request is as long as at its end, and is alive and
    sees its images if it does so at any step.
    """
    left, own, may_stop = (
        np.array([[getattr(outlook, name)] for outlook in outlooks])
        for name in ("steps_left", "own_slots", "may_stop")
    )
    survival = answer_lengths.survival([outlook.age for outlook in outlooks], _STARTS)
    alive = np.where(may_stop, survival, 1) * (left > _STARTS)

    holders = Counter(image for outlook in outlooks for image in outlook.images)
    lengths = own + np.minimum(_ENDS, left)
    wanted = alive.copy()
    for row, outlook in enumerate(outlooks):
        for absence in outlook.absences:
            away = slice(bisect_left(_EDGES, absence.start), bisect_right(_EDGES, absence.stop) - 1)
            wanted[row, away] *= outlook.look_share
        if outlook.in_view and outlook.absences:
            is_shared = any(holders[image] > 1 for image in outlook.images)
            kept = outlook.glimpse + is_shared * outlook.copied
            lengths[row, outlook.absences[0].start < _ENDS] += kept

    # An image is held until the last of its requests lets go.
    unwanted: dict[Hashable, NDArray[np.float64]] = {}
    sizes, held_now = {}, {}
    for outlook, chance in zip(outlooks, 1 - wanted, strict=True):
        for image, tokens in outlook.images.items():
            unwanted[image] = unwanted[image] * chance if image in unwanted else chance
            sizes[image] = tokens
            if outlook.in_view:
                held_now[image] = tokens
    held = 1 - np.array(list(unwanted.values())).reshape(-1, len(_STARTS))
    size = np.array(list(sizes.values()), float)

    mean = (alive * lengths).sum(0) + size @ held - own.sum() - sum(held_now.values())
    variance = (alive * (1 - alive) * lengths**2).sum(0) + size**2 @ (held * (1 - held))
    a_check = max(sum(each.images.values()) * each.is_checked for each in outlooks)
    return max(int((mean + np.maximum(_DEVIATIONS * np.sqrt(variance), a_check)).max()), 0)
