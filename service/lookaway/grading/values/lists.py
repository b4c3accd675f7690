"""Splits a text into the items of a list, where a comma may also be part of a number."""

import re

from lookaway.grading.text.brackets import split_outside
from lookaway.grading.text.numerals import without_grouping
from lookaway.grading.text.vocabulary import any_of
from lookaway.grading.values.kinds import Guide, Matrix, Named, Several, Value

_OR = r"or|oder|ou|o|oppure|или"
_SEPARATOR = rf"(?i),? (?:and|und|et|when|{_OR}) |[;&或和]|,(?!\d)|(?<!\d),"
_NEXT_NAME = r"(?<=[\d)]) (?=[a-zA-Z]\w* ?=)"
_NEXT_MEASURE = rf"(?:(?<=\d)|(?<=\dm)|(?<=[\d ][cmk]m)) (?={any_of('measures')}(?: is|:)? \W?\d)"
_ITEM = r"[-$£€]*\d[\d./]*[a-z%°]*"


def split_items(text: str, guide: Guide, *, is_bracketed: bool = False) -> tuple[list[str], bool]:
    """The items, and whether they are offered as alternatives."""
    count = len(guide.expected.items) if isinstance(guide.expected, Several) else 0
    pieces, separators = split_outside(_SEPARATOR, text)
    if "," in text and ";" not in separators:
        at_every_comma = split_outside(f"{_SEPARATOR}|,", text)[0]
        ungrouped = without_grouping(text)
        is_list = count or isinstance(guide.expected, Matrix) or re.search(r"\d,\d+,\d", ungrouped)
        if len(at_every_comma) == count or (is_bracketed and not separators):
            pieces = at_every_comma
        elif is_list and len(pieces) != count:
            pieces = split_outside(f"{_SEPARATOR}|,", ungrouped)[0]
    if len(pieces) == 1:
        pieces = _split_at_spaces(pieces[0], wants_a_list=count > 0)
    is_choice = any(re.search(rf"(?i)\b(?:{_OR})\b|或", separator) for separator in separators)
    return [piece for piece in pieces if piece], is_choice


def _split_at_spaces(text: str, *, wants_a_list: bool) -> list[str]:
    """As in "x=2 y=3", "mean 5 mode 3" and "2 3 5"."""
    if wants_a_list and re.fullmatch(rf"{_ITEM}(?: {_ITEM})+", text):
        return text.split()
    named = split_outside(_NEXT_NAME, text)[0]
    if len(named) > 1 and all("=" in piece for piece in named):
        return named
    return split_outside(_NEXT_MEASURE, text)[0]


def in_tuples(values: tuple[Value, ...]) -> tuple[Value, ...]:
    """x = 1, y = 2 or x = 3, y = 4 is two points."""
    named = [value for value in values if isinstance(value, Named)]
    size = len(names := {value.name for value in named})
    if len(named) < len(values) or not 1 < size < len(values):
        return values
    groups = [{v.name: v.value for v in named[n : n + size]} for n in range(0, len(named), size)]
    if any(group.keys() != names for group in groups):
        return values
    return tuple(Several(tuple(group[name] for name in sorted(names)), "point") for group in groups)
