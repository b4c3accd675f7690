"""Follows a model into and out of its reasoning, token by token."""

from collections.abc import Sequence
from enum import Enum, auto

from radix_ext.policy.profiles import Markers


class Phase(Enum):
    UNOPENED = auto()
    REASONING = auto()
    CLOSED = auto()


class ReasoningTracker:
    """Matches markers in bytes, since their tokens depend on their neighbours.

    `vocabulary[token]` is the token's UTF-8, which may be part of a character.
    """

    def __init__(self, markers: Markers, vocabulary: Sequence[bytes], prompt: Sequence[int]):
        start, end = markers.start.encode(), markers.end.encode()
        self._vocabulary = vocabulary
        self._exits = {
            Phase.UNOPENED: (start, Phase.REASONING),
            Phase.REASONING: (end, Phase.CLOSED),
        }
        self.phase = Phase.UNOPENED
        self.start = markers.start
        self.after_marker = b""
        """The rest of the token that completed the last marker."""
        self._unmatched = b""

        rendered = b"".join(vocabulary[token] for token in prompt)
        self._read(rendered.rpartition(markers.turn.encode())[2])

    def feed(self, token: int) -> bool:
        """Read the next output token. True if it completes a marker."""
        return self._read(self._vocabulary[token])

    def _read(self, text: bytes) -> bool:
        before = self.phase
        text = self._unmatched + text
        while self.phase in self._exits:
            marker, following = self._exits[self.phase]
            _, found, rest = text.partition(marker)
            if not found:
                self._unmatched = text[-len(marker) :]
                break
            self.phase, text, self.after_marker = following, rest, rest
        return self.phase is not before
