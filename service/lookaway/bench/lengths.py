"""How long a reasoning model's answers are.

Fitted by maximum likelihood to Gemini-2.0-Flash-Thinking's 100 published answers on EMMA-mini Math
(EMMA-Bench/EMMA). One log-normal does not fit: the model answers either briefly or at length.
"""

import math
from random import Random
from typing import NamedTuple


class LogNormal(NamedTuple):
    weight: float
    median: float
    sigma: float


MIXTURE = (LogNormal(0.519, 478, 1.038), LogNormal(0.481, 4798, 0.262))
MEAN = 2816
LONGEST = 9000
"""About the longest answer seen. The fit's tail would go on past any context."""
SHORTEST = 2
"""A time per token needs two."""


def draw_length(random: Random, scale: float) -> int:
    [part] = random.choices(MIXTURE, [part.weight for part in MIXTURE])
    tokens = min(random.lognormvariate(math.log(part.median), part.sigma), LONGEST)
    return max(round(tokens * scale), SHORTEST)
