"""Spots the phrases with which a model turns back to its image."""

import re
from collections.abc import Sequence

LONGEST_CUE = 64
"""In bytes."""


def cue_pattern(cues: Sequence[str]) -> str:
    # A letter before the phrase would make it the end of another word.
    return f"(?i)(?<![a-z])(?:{'|'.join(cues)})"


class CueWatcher:
    """Matches in bytes, so it does not matter how a phrase is split into tokens."""

    def __init__(self, cues: Sequence[str], vocabulary: Sequence[bytes]):
        self._search = re.compile(cue_pattern(cues).encode()).search
        self._vocabulary = vocabulary
        self._unmatched = b" "
        """Its first byte is only there to be looked behind at."""

    def feed(self, token: int) -> bool:
        """Read the next output token. True if it completes a cue."""
        text = self._unmatched + self._vocabulary[token]
        cue = self._search(text, 1)
        self._unmatched = text[cue.end() - 1 :] if cue else text[-LONGEST_CUE:]
        return cue is not None
