"""Looks at a text outside its brackets."""

import re

_OPENING, _CLOSING = "([{⟦", ")]}⟧"


def masked(text: str) -> str:
    """The text with all that is inside brackets blanked out. `[2, 5)` counts as a pair."""
    result, opened = list(text), []
    spans: list[tuple[int, int]] = []
    for bracket in re.finditer(r"[(\[{⟦)\]}⟧\n]", text):
        if bracket[0] in _OPENING:
            opened.append(bracket.end())
        elif bracket[0] not in _CLOSING:
            opened.clear()
        elif opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, bracket.start()))
    for start, end in spans:
        result[start:end] = "\0" * (end - start)
    return "".join(result)


def split_outside(separator: str, text: str) -> tuple[list[str], list[str]]:
    """The pieces between the separators that are outside brackets, and those separators."""
    pieces, separators, start = [], [], 0
    for found in re.finditer(separator, masked(text)):
        pieces.append(text[start : found.start()].strip())
        separators.append(found[0].strip())
        start = found.end()
    return [*pieces, text[start:].strip()], separators


def inside(text: str) -> str | None:
    """What one pair of brackets around the whole text holds."""
    return text[1:-1].strip() if re.fullmatch(r"[(\[{]\0*[)\]}]", masked(text)) else None
