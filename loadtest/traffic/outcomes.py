"""What became of each request."""

from dataclasses import dataclass
from typing import Any, Self

FINISHED, REFUSED = "200", "429"
LEFT_BEFORE, LEFT_DURING = "left_before", "left_during"
CANCELLED = "cancelled"
"""A batch item that was unfinished when the time was up."""
CUT_OFF = "cut_off"
"""Unfinished at the end of the grace."""
BROKEN = "broken"
"""The connection failed, or the stream ended early."""


@dataclass(frozen=True)
class Answer:
    tokens: int
    cached_tokens: int
    image_tokens: int
    kv_reads: int
    kv_reads_kept: int
    checks: int = 0
    rejections: int = 0
    dropped_tokens: int = 0

    @classmethod
    def of(cls, reply: dict[str, Any]) -> Self:
        """From a whole reply, or a stream's last chunk."""
        usage, report = reply["usage"], reply["vision"]
        return cls(
            usage["completion_tokens"],
            usage["prompt_tokens_details"]["cached_tokens"],
            report["image_tokens"],
            report["kv_reads"],
            report["kv_reads_kept"],
            *(report.get(name, 0) for name in ("checks", "rejections", "dropped_tokens")),
        )


@dataclass
class Outcome:
    """Times are seconds from the start of the phase. A batch item has its batch's."""

    image: int
    sent: float
    ended: float = 0
    status: str = CUT_OFF
    first_token: float | None = None
    answer: Answer | None = None
    in_batch: bool = False
    error: str | None = None
