"""Plays the engine's own pacing of checks against rejections that come by chance."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from radix_ext.policy.pacing import Pacing
from radix_ext.policy.report import Block
from radix_ext.policy.rules import CheckRules

_TOKENS_PLAYED = 200_000
_MOST_ANSWERS = 500


class CheckCounts(NamedTuple):
    """The means for one answer."""

    checks: float = 0
    drafted: float = 0
    dropped: float = 0
    looking: float = 0
    """Steps with the image in view after a rejection."""


def count_checks(rules: CheckRules, output_tokens: int, rejection_rate: float) -> CheckCounts:
    """`rejection_rate` is the chance that a drafted token is rejected."""
    random, answers = Random(0), min(math.ceil(_TOKENS_PLAYED / output_tokens), _MOST_ANSWERS)
    played = [_play(Pacing(rules), output_tokens, rejection_rate, random) for _ in range(answers)]
    return CheckCounts(*np.mean(played, axis=0).tolist())


def _play(pacing: Pacing, output_tokens: int, rate: float, random: Random) -> CheckCounts:
    checks = drafted = dropped = looking = 0
    step, last = pacing.rules.after, output_tokens - 1
    while step < last - 1:
        pacing.withdraw(step)
        size = min(pacing.block, last - 1 - step)
        accepted = next((n for n in range(size) if random.random() < rate), size)
        # A check adds a token of its own after those that it accepts.
        pacing.learn(Block(step, size, accepted + 1, rejected=accepted < size))
        checks, drafted, dropped = checks + 1, drafted + size, dropped + size - accepted
        step += accepted + 1
        if pacing.leaves_at is not None:
            looking += min(pacing.leaves_at, last) - step
            step = pacing.leaves_at
    return CheckCounts(checks, drafted, dropped, looking)
