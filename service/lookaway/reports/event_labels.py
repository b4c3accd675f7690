"""Shows in an answer's text where the image left and returned."""

import html
from collections.abc import Iterable
from typing import Any

_LABELS = {
    "withdraw": ("away", "looked away"),
    "restore": ("back", "looked again"),
    "reprefill": ("back", "looked again"),
    "reprefill_left_out": ("away", "no room to look again"),
}
# Under `checked` the model did not choose to look, so these say who brought the image back.
_RESTORES = {
    "rejection": "corrected by a check",
    "load": "image kept for now",
    "retraction": "image back: request restarted",
}


def labels_in(part: str, events: Iterable[dict[str, Any]]) -> list[tuple[int, str]]:
    """For `to_html`, from an answer's placed events. `part` is "reasoning" or "text"."""
    labels = []
    for event in events:
        if event["part"] == part:
            style, words = _LABELS[event["kind"]]
            if event["kind"] == "restore":
                words = _RESTORES.get(event["reason"], words)
            detail = html.escape(f"output token {event['at']}: {event['reason']}")
            labels.append(
                (event["offset"], f'<mark class="look {style}" title="{detail}">{words}</mark>')
            )
    return labels
