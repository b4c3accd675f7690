"""Reads a number or an expression, with its unit and the words after it."""

import re
from dataclasses import replace

from lookaway.grading.text.numerals import with_decimal_points
from lookaway.grading.text.vocabulary import WORD, is_english
from lookaway.grading.values.formulas import FUNCTION, Formula, read_formula
from lookaway.grading.values.kinds import Amount, Guide
from lookaway.grading.values.labels import read_labels
from lookaway.grading.values.totals import read_total
from lookaway.grading.values.units import CURRENCY, Unit, read_unit

_PRICE = re.compile(rf"(-?) ?(?:US ?)?({CURRENCY}) ?(-?[\d.].*)")
_END_OF_VALUE = re.compile(
    rf"(?:(?<=[\d)π∞!])(?= ?(?:[^\W\d]|[%°¢$€£₹¥'\"/]))|(?<=[a-zA-Z]) (?=[a-zA-Z]))"
    rf"(?! ?(?:{FUNCTION})(?:[a-z]?\b|\d)(?<!sec)(?<!cost)(?<!logs)(?<!cots)(?<!secs))"
)
_COUNTER_OR_ORDINAL = re.compile(
    r"(?<=\d) ?[个個只本名人张条支块次件つ枚개명]$|(?<=\d)(?:st|nd|rd|th)\b"
)
_ONE_LETTER_UNITS = "mgslhpLNJWV"


def read_amount(text: str, guide: Guide) -> Amount | None:
    text = _COUNTER_OR_ORDINAL.sub("", with_decimal_points(text).removesuffix("/-"))
    if total := read_total(text, guide.expected_unit):
        return total
    currency = None
    if priced := _PRICE.fullmatch(text):
        currency, _ = read_unit(priced[2])
        text = priced[1] + priced[3].replace(priced[2], "")
        text = re.sub(r"(?<=\.\d\d)p$", "", text) if priced[2] == "£" else text
    for end in _END_OF_VALUE.finditer(text):
        formula = _formula(text[: end.start()], guide)
        if formula and (amount := _with_tail(formula, text[end.start() :], currency, guide)):
            return amount
    formula = _formula(text, guide)
    return Amount(formula, currency) if formula else None


def read_bare_formula(text: str, guide: Guide) -> Formula | None:
    """With no unit, as a side of an equation is. Any letter may be a variable there."""
    letters = set(re.findall("(?<![a-z])[a-z](?![a-z])", text))
    if not re.search(r"(?<![\d) ])x|^x|x(?! ?[\d(])", text):  # Each x stands between numbers.
        letters.discard("x")
    return _formula(with_decimal_points(text), replace(guide, variables=guide.variables | letters))


def _formula(text: str, guide: Guide) -> Formula | None:
    """Letters that stand apart and spell a word are that word."""
    for run in re.findall(r"(?<![^ ])(?<![-+*/=] )[a-zA-Z]{2,}(?![^ ])(?! [-+*/])", text):
        is_math = re.fullmatch(rf"(?i)pi|ab|{FUNCTION}", run) or set(run.lower()) <= guide.variables
        if not is_math and is_english(run):
            return None
    return read_formula(text.strip(), guide.variables if guide.key else None)


def _with_tail(formula: Formula, tail: str, currency: Unit, guide: Guide) -> Amount | None:
    """None unless the tail is a unit, labels or both, and no more of the formula."""
    tail = re.sub(r"^ [A-Z]-(?=[a-z]{3})", " ", tail)  # T-shirts.
    first = found[0] if (found := WORD.match(tail.strip())) and not currency else ""
    is_letter = len(first) == 1 and first.isascii()
    is_joined = is_letter and not tail.startswith(" ")
    if first and set(first.lower()) <= guide.variables:
        return None
    if is_joined and guide.expected_unit is None and first not in _ONE_LETTER_UNITS:
        return None
    if is_letter and (formula.letters or formula.tree.data in ("add", "subtract")):
        return None
    unit, rest = read_unit(tail.strip(), guide.expected_unit or currency)
    labels = read_labels(rest, guide, is_one=formula.text == "1")
    if labels is None or (
        unit is None and (not labels or is_joined or (labels == (first.lower(),) and is_letter))
    ):
        return None
    if currency is not None and unit not in (None, currency):
        is_rate = min(unit.dimensionality.values(), default=0) < 0
        return Amount(formula, currency * unit, labels) if is_rate else None
    may_be_variable = is_joined and re.fullmatch(r"[a-z](?:\^\d)?", tail)
    return Amount(
        formula, currency or unit, labels, unit_or_variable=tail if may_be_variable else ""
    )
