"""Reads a text that is all one value. The key's kind settles what could be read in two ways."""

import re
from collections.abc import Callable, Sequence

from lookaway.grading.text.brackets import inside, split_outside
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.values.amounts import read_amount
from lookaway.grading.values.equations import read_equation
from lookaway.grading.values.inequalities import read_inequality
from lookaway.grading.values.kinds import (
    Amount,
    Guide,
    Matrix,
    Named,
    Quotient,
    Ratio,
    Several,
    Value,
)
from lookaway.grading.values.lists import split_items
from lookaway.grading.values.times import read_date, read_time

_LONGEST = 2000
_REMAINDER = r"r|rem|remainder(?: of)?|rest[eo]?|余"
_QUOTIENT = re.compile(
    rf"(?i)(?:quotient[ :=]*)?(\d+),? ?(?:(?:with |and )?(?:an? )?(?:{_REMAINDER})[.:= ]*(\d+)"
    r"|(?:with|and) (\d+) (?:left ?over|left|remaining))"
)


def read_value(text: str, guide: Guide) -> Value | None:
    """None if any part of the text is not understood."""
    if not text or len(text) > _LONGEST:
        return None
    text = in_digits(text).strip()
    if not text:
        return None
    for reader in _READERS:
        if (value := reader(text, guide)) is not None:
            return value
    return None


def read_all(texts: Sequence[str], guide: Guide) -> tuple[Value, ...] | None:
    values = tuple(value for text in texts if (value := read_value(text, guide.for_item)))
    return values if len(values) == len(texts) else None


def _quotient(text: str, guide: Guide) -> Quotient | None:
    found = None if "r" in guide.variables else _QUOTIENT.fullmatch(text)
    return Quotient(int(found[1]), int(found[2] or found[3])) if found else None


def _matrix(text: str, guide: Guide) -> Matrix | None:
    if not (body := inside(text)) or text[0] == "{":
        return None
    if text.startswith("([["):
        return _matrix(body, guide)
    nested = [inside(row) for row in split_outside(r"[,;]|(?<=[\])]) ?(?=[\[(])", body)[0] if row]
    if nested and all(nested) and (body[0] == "[" or isinstance(guide.expected, Matrix)):
        rows = [str(row) for row in nested]
    elif ";" in body and (isinstance(guide.expected, Matrix) or re.search(r"\d,? -?\d.*;", body)):
        rows = split_outside(";", body)[0]
    else:
        return None
    cells = [read_all(split_outside("," if "," in row else " ", row)[0], guide) for row in rows]
    return Matrix(tuple(filter(None, cells))) if all(cells) else None


def _bracketed(text: str, guide: Guide) -> Value | None:
    if named := re.fullmatch(r"([A-Z]'?) ?(\(.*\d.*\))", text):
        point = _bracketed(named[2], guide)
        return point and Named(named[1], point)
    text = re.sub(r"^[a-z] ?∈ ?(?=\{)", "", text)
    body = text[1:-1] if re.fullmatch("<[^<>]+>", text) else inside(text)
    if not body or text[0] + text[-1] in ("(]", "[)"):
        return None
    pieces, _ = split_items(
        body.replace("|", ";") if body.count("|") == 1 else body, guide, is_bracketed=True
    )
    if (len(pieces) < 2 and text[0] != "{") or not (items := read_all(pieces, guide)):
        return None
    return Several(items, "set" if text[0] == "{" else "point")


def _both_signs(text: str, guide: Guide) -> Several | None:
    if text.count("±") != 1:
        return None
    items = read_all([text.replace("±", sign) for sign in "+-"], guide)
    return Several(items, "alternatives") if items else None


def _ratio(text: str, guide: Guide) -> Ratio | None:
    may_be_spoken = isinstance(guide.expected, Ratio) or not guide.key
    pieces, _ = split_outside(":| to " if may_be_spoken else ":", text)
    if len(pieces) < 2 or re.search(r"(?i)\d ?[ap]m\b", text):
        return None
    terms = tuple(term for piece in pieces if piece and (term := read_amount(piece, guide)))
    return Ratio(terms) if len(terms) == len(pieces) else None


def _rising_or_falling(text: str, guide: Guide) -> Several | None:
    """1 < 2 < 5, where a list in order is wanted."""
    pieces, signs = split_outside("[<>]", text)
    if not isinstance(guide.expected, Several) or len(set(signs)) != 1:
        return None
    items = read_all(pieces, guide) or ()
    numbers = [i.formula.value for i in items if isinstance(i, Amount) and i.formula.is_number]
    is_true = len(numbers) == len(pieces) and numbers == sorted(numbers, reverse=signs[0] == ">")
    return Several(items, "list") if is_true else None


def _equation(text: str, guide: Guide) -> Value | None:
    return read_equation(text, guide, read_value)


_READERS: list[Callable[[str, Guide], Value | None]] = [
    read_time,
    read_date,
    _quotient,
    _rising_or_falling,
    read_inequality,
    _both_signs,
    _equation,
    _matrix,
    _bracketed,
    _ratio,
    read_amount,
]
