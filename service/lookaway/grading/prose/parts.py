"""Cuts a key or an answer into labelled parts, such as "a) 3 b) 5"."""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import NamedTuple

from lookaway.grading.prose.clauses import split_clauses
from lookaway.grading.text.brackets import split_outside
from lookaway.grading.text.vocabulary import has_doubt

_SERIES = (
    tuple(ascii_lowercase),
    ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii"),
    tuple(map(str, range(1, 101))),
)
_LABEL = re.compile(
    r"(?i)(?<![^\s,;⟦])(?:(?:part|q|question) ?\(?(?P<called>[a-z]|[ivx]+|\d+)\b[).:]*"
    r"|\((?P<enclosed>[a-z]|[ivx]+|\d+)\):?"
    r"|(?P<closed>[a-z]|[ivx]+|\d+)(?:\.?\)|[.:](?= )|(?<=[a-z])[.:](?=[-$£\d]))"
    r"|(?P<loose>[a-z]|[ivx]+)(?: ?=| is | - | (?=[$£\d])))"
)
_REFERS_BACK = re.compile(r"(?i)(?:\b(?:using|from|in|by|of|to)|[-+*/=^)]) $")


class _Label(NamedTuple):
    name: str
    start: int
    end: int
    is_loose: bool
    """As the a of "a = 3" is, which may be a variable."""


def _labels(text: str, series: Sequence[str]) -> list[_Label]:
    labels: list[_Label] = []
    for found in _LABEL.finditer(text):
        name = found[found.lastgroup or 0].lower()
        before = text[max(found.start() - 200, 0) : found.start()].rpartition("\n")[2]
        follows_a_label = bool(labels) and labels[-1].end == found.start() - 1
        is_in_a_part = before.count("(") > before.count(")") or follows_a_label
        is_in_a_part |= bool(_REFERS_BACK.search(before)) and not before.endswith(") ")
        if name in series and not is_in_a_part:
            is_loose = found.lastgroup == "loose" and " is " not in found[0]
            labels.append(_Label(name, found.start(), found.end(), is_loose))
    return [label for label in labels if not label.is_loose] or labels


def _pieces(text: str, labels: list[_Label]) -> list[tuple[str, str]]:
    ends = [label.start for label in labels[1:]] + [len(text)]
    return [
        (label.name, re.sub(r",? and$", "", text[label.end : end].strip(" \n,;")))
        for label, end in zip(labels, ends, strict=False)
    ]


def key_parts(key: str) -> dict[str, str] | None:
    for series in _SERIES:
        labels: list[_Label] = []
        for label in _labels(key, series):
            if (label.name,) == series[len(labels) : len(labels) + 1] and not label.is_loose:
                labels.append(label)
        parts = dict(_pieces(key, labels))
        if len(parts) > 1 and not labels[0].start and all(parts.values()):
            return parts
    return None


def answer_parts(wanted: list[str], text: str) -> dict[str, str] | None:
    """By the key's labels, by others, or in order. None if it is unclear which is which."""
    own = next(series for series in _SERIES if series[: len(wanted)] == tuple(wanted))
    for series in (own, *_SERIES):
        labels = _labels(text, series[: len(wanted)])
        if not labels or (series is not own and len(labels) != len(wanted)):
            continue
        # A part that is given twice is read as one text, so that a correction counts.
        answers: dict[str, str] = {}
        for name, piece in _pieces(text, labels):
            label = wanted[series.index(name)]
            answers[label] = f"{answers.get(label, '')}\n{piece}".strip()
        opening = text[: labels[0].start]
        # A part that seems to be missing may be before the first label, or in another's text.
        may_be_hidden = re.search(r"\d", opening) or any(
            re.search(r"\d\W*[,;\n ] *\d", piece) for piece in answers.values()
        )
        is_whole = len(answers) == len(wanted) and all(answers.values())
        if not has_doubt(opening[-30:]) and (is_whole or not may_be_hidden):
            return answers
        break
    return _in_order(wanted, text)


def _in_order(wanted: list[str], text: str) -> dict[str, str] | None:
    marked = [clause.text for clause in split_clauses(text) if clause.is_marked]
    text = marked[0] if len(marked) == 1 else text
    for separator in (r"\n+", ";", r",? and |, ", ",", r"(?<=\d) (?=-?\d)"):
        if len(pieces := split_outside(separator, text)[0]) == len(wanted):
            return dict(zip(wanted, pieces, strict=True))
    return None
