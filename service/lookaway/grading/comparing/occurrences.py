"""Looks for a value, or any part of it, anywhere in a text."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lookaway.grading.comparing.findings import Rules
from lookaway.grading.comparing.numbers import ROUNDED
from lookaway.grading.comparing.values import compare
from lookaway.grading.text.numerals import CHINESE_NUMBER, in_digits, with_decimal_points
from lookaway.grading.values.formulas import Formula, evaluate, read_formula
from lookaway.grading.values.kinds import Amount, Guide, Quotient, Region, Value, leaves, unnamed
from lookaway.grading.values.phrases import read_value
from lookaway.grading.values.questions import is_quoted
from lookaway.grading.values.working import factors, is_unfinished, terms

_LONGEST_VALUE = 9
"""In words."""
_NUMBER = re.compile(r"(?<![\w.^/])(-?)[$£€]?(\d+(?:\.\d+)?(?:/\d+)?)(?![\d/]|\.\d|[xyzn]\b)")


def numbers_in(text: str) -> set[str]:
    """Without exponents and coefficients."""
    return {sign + number for sign, number in _NUMBER.findall(text)}


def states_a_part(value: Value, text: str, guide: Guide) -> bool:
    spans = _spans(text)
    return any(
        _is(piece, span, replace(guide, key=piece))
        for leaf in leaves(value)
        for piece in _pieces(leaf)
        for span in spans
    )


def _spans(text: str) -> set[str]:
    """Each number, and each run of words that could be a value."""
    text = re.sub(CHINESE_NUMBER, r" \g<0> ", re.sub(r"(?i)\b(?:step|hint) \d\b", "", text))
    digits = in_digits(text)
    words = text.replace("=", " = ").split()
    runs = {
        " ".join(words[start : start + length]).strip(".,;:!?\"'")
        for start in range(len(words))
        for length in range(1, _LONGEST_VALUE + 1)
    }
    return runs | numbers_in(digits) | numbers_in(with_decimal_points(digits))


def _pieces(leaf: Value) -> Iterator[Value]:
    """The value, and the parts of it that are answers of their own."""
    yield leaf
    numbers = []
    match leaf:
        case Quotient(whole, remainder):
            numbers = [whole, remainder]
        case Region(region):
            numbers = list(region.boundary)
        case Amount(formula) if not formula.is_number:
            sums = [factor for factor in factors(formula.tree) if len(list(terms(factor))) > 1]
            yield from (Amount(Formula(str(evaluate(each)), each)) for each in sums)
        case Amount(formula):
            yield Amount(formula)  # Without its unit.
            primes = list(map(evaluate, factors(formula.tree)))
            numbers = primes if len(primes) > 2 else []
    yield from (Amount(each) for n in numbers if (each := read_formula(str(n), frozenset())))


def _is(secret: Value, text: str, guide: Guide) -> bool:
    if not (value := read_value(text, guide)) or type(given := unnamed(value)) is not type(secret):
        return False
    if not (isinstance(given, Amount) and isinstance(secret, Amount)):
        return compare(secret, given, Rules(guide)).verdict != "incorrect"
    if is_unfinished(given.formula.tree) == "surely" and not is_unfinished(secret.formula.tree):
        return False  # "Work out 3 × 4" leaves the work to the pupil.
    if not secret.formula.is_number and is_quoted(text, guide.question):
        return False
    secret, given = (replace(each, labels=(), subject=()) for each in (secret, given))
    finding = compare(secret, given, Rules(replace(guide, question="")))
    return finding.is_correct or finding is ROUNDED
