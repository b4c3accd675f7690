"""Shows in an answer's text where the image left and returned."""

import html
from collections.abc import Iterable
from typing import Any

_MARKS = {
    "withdraw": ("away", "looked away"),
    "restore": ("back", "looked again"),
    "reprefill": ("back", "looked again"),
    "reprefill_left_out": ("away", "no room to look again"),
}


def marks_in(part: str, events: Iterable[dict[str, Any]]) -> list[tuple[int, str]]:
    """For `to_html`, from an answer's placed events. `part` is "reasoning" or "text"."""
    marks = []
    for event in events:
        if event["part"] == part:
            style, words = _MARKS[event["kind"]]
            detail = html.escape(f"output token {event['at']}: {event['reason']}")
            marks.append(
                (event["offset"], f'<mark class="look {style}" title="{detail}">{words}</mark>')
            )
    return marks
