"""Reads a text with = in it: a named value, a calculation with its result, or an equation."""

import re
from collections.abc import Callable
from dataclasses import replace

from lookaway.grading.text.brackets import masked, split_outside
from lookaway.grading.values.amounts import read_amount, read_bare_formula
from lookaway.grading.values.kinds import Amount, Guide, Named, Relation, Several, Value
from lookaway.grading.values.questions import asks_for, is_quoted
from lookaway.grading.values.subjects import is_harmless
from lookaway.grading.values.units import convert
from lookaway.grading.values.working import is_unfinished, outline

Reader = Callable[[str, Guide], Value | None]
_SYMBOL = re.compile(
    r"(?:m? ?∠ ?)?[^\W\d_]+(?:_\w+ ?|\d)?'*(?: ?\([^()=]{1,40}\)|\([a-z]\(x\)\))?"
    r"|d[a-z]/d[a-z]|\?|∠ ?\d"
)
_NAME_IN_WORDS = re.compile(r"(?=.*[a-zA-Z]{3})[^\W\d_][\w ',-]*")
_NO_NAME = re.compile(
    r"^(?:sin|cos|tan|log|ln|abs|exp)\b|^π$|^[a-z]\(.*[-+].*\)$|\b(?:is|are|get|got|gives)\b"
)
_NEW_EQUATION = re.compile(r"[;&]|,(?!\d)|\b(?:or|and|when|if|where|with|oder|ou)\b")


def read_equation(text: str, guide: Guide, read_side: Reader) -> Value | None:
    sides, signs = split_outside("[=≈]", text)
    if not signs or any(_begins_another(side, guide) for side in sides[1:-1]):
        return None
    sides = [side for side in sides[:-1] if side] + [sides[-1]] * bool(sides[-1].strip("? "))
    if len(sides) < 2:
        return read_side(sides[0], guide) if sides else None
    if names := re.fullmatch(r"\(([a-z](?:, ?[a-z])+)\)", sides[0]):
        return _named_tuple(re.findall("[a-z]", names[1]), sides[-1], guide, read_side)
    left, right = (read_bare_formula(side, guide) for side in sides[-2:])
    equation = Relation((left, right), ("=",)) if left and right else None
    if isinstance(guide.key, Relation) and len(sides) == 2 and equation:
        return equation
    if _ends_in_its_name(sides, guide):
        sides.reverse()
    name = sides.pop(0) if _is_name(sides[0], guide) else None
    if not (result := _result(sides, guide, read_side)):
        return None
    if name:
        return Named(name, result)
    if equation and _is_open(equation, sides, guide):
        return equation
    is_working = left is not None or _is_working(sides[-2])
    return result if is_working and is_harmless(" ".join(sides[:-1]), guide) else None


def _begins_another(side: str, guide: Guide) -> bool:
    """As the "2, y" of "x = 2, y = 3" does, and the "2 h" of "t = 2 h = 120 min" does not."""
    if re.fullmatch(r"-?[\d./]+ [a-zA-Z]\w*", side):
        amount = read_amount(side, guide)
        return not (amount and amount.unit and isinstance(guide.expected, Amount))
    return bool(_NEW_EQUATION.search(masked(side)))


def _named_tuple(names: list[str], text: str, guide: Guide, read_side: Reader) -> Several | None:
    point = read_side(text, replace(guide, key=guide.key and Several((), "point")))
    if isinstance(point, Several) and len(point.items) == len(names):
        return Several(tuple(map(Named, names, point.items)), "list")
    return None


def _is_name(text: str, guide: Guide) -> bool:
    is_shaped_so = _SYMBOL.fullmatch(text) or _NAME_IN_WORDS.fullmatch(text)
    return bool(is_shaped_so) and not _NO_NAME.search(text) and is_harmless(text, guide)


def _ends_in_its_name(sides: list[str], guide: Guide) -> bool:
    """As 4 = x does."""
    last = sides[-1]
    if not re.fullmatch("[a-zA-Zα-ω]", last) or _is_name(sides[0], guide):
        return False
    is_the_keys = isinstance(guide.key, Named) and guide.key.name == last
    return is_the_keys or last not in guide.variables | {"π", "e", "i"}


def _is_open(equation: Relation, sides: list[str], guide: Guide) -> bool:
    """Whether it is an equation with an unknown, and no way of stating its last side."""
    if all(side.is_number for side in equation.sides):
        return False
    wants_expression = isinstance(guide.key, Amount) and not guide.key.formula.is_number
    is_rewriting = wants_expression and not equation.sides[1].is_number
    return not is_rewriting and not asks_for(sides[0], guide.question)


def _is_working(side: str) -> bool:
    """Of a side that is no formula: "3 pens × $2" is working, and "2x apples" is not."""
    if re.match(r"\\int|\\lim|∫|d/d[a-z]", side):
        return True
    side = re.sub(r"(?<=\w) x (?=[$£€\d(])", " * ", side)
    return not re.search(r"\d[xyn]\b(?! ?\d)|\b[xy]\b|[a-zA-Z] ?:|\d, |\d and \d|\d \d", side)


def _result(sides: list[str], guide: Guide, read_side: Reader) -> Value | None:
    """The last side, or the one before if that is the answer and the last only comments on it."""
    last = read_side(sides[-1], guide)
    before = read_side(sides[-2], guide) if len(sides) > 1 else None
    wanted = guide.expected
    if not (isinstance(last, Amount) and isinstance(before, Amount) and isinstance(wanted, Amount)):
        return last
    ours, earlier, key = last.formula, before.formula, wanted.formula
    if re.search(rf"[_□?][^=\n]{{0,20}}= ?{re.escape(ours.text)}\b", guide.question):
        return None  # To 3 + _ = 12, a pupil may write out 3 + 9 = 12.
    is_equal = (ours.value - earlier.value).expand() == 0 and before.unit == last.unit
    if is_equal and is_quoted(ours.text, guide.question) and ours.tree != key.tree:
        return before  # (x + 2)(x + 3) = x² + 5x + 6, to "Factorise".
    is_the_key = outline(earlier.tree) == outline(key.tree) and before.unit == wanted.unit
    if (
        is_the_key
        and earlier.is_number
        and convert(ours.value, last.unit, before.unit) == earlier.value
    ):
        return before  # 3/4 = 0.75, where a fraction is wanted.
    if not (earlier.is_number and ours.is_number) or is_unfinished(earlier.tree):
        return last
    if is_unfinished(ours.tree) and not is_unfinished(key.tree):
        return before  # 56 = 7 × 8.
    places = len(ours.text.partition(".")[2])
    is_rounded = places and 0 < abs(earlier.value - ours.value) * 10**places < 1
    if is_rounded and before.unit in (None, last.unit) and "." not in key.text:
        return replace(last, formula=earlier)  # √2 ≈ 1.41.
    return last
