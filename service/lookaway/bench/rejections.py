"""Where checks reject drafts. Random weights say nothing of that, so it is replayed to them."""

import functools
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

Rejections = Literal["own", "recorded", "all"]
"""The model's own alone, those of `RECORDED` too, or the first token of every block."""

RECORDED = Path(__file__).with_name("rejections.json")


class Pattern(BaseModel):
    """Real answers, joined end to end, each without the tokens before its first withdrawal."""

    format: Literal[1] = 1
    model: str
    policy: str
    tokens: int
    rejected_at: list[int]

    def stretch(self, start: int, length: int) -> list[int]:
        """The rejections in `length` tokens from `start` on. After its end it begins again."""
        rejected = set(self.rejected_at)
        return [at for at in range(length) if (start + at) % self.tokens in rejected]


def reject_at(rejections: Rejections, number: int, length: int) -> list[int]:
    """For the request of that `number`. Each gets the next stretch of the pattern."""
    if rejections == "recorded":
        return _recorded().stretch(number * length, length)
    return list(range(length)) if rejections == "all" else []


@functools.cache
def _recorded() -> Pattern:
    return Pattern.model_validate_json(RECORDED.read_bytes())
