"""Compares how an answer of the right value is written with the key and with the question."""

import re
from collections import Counter

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure, worst
from lookaway.grading.comparing.forms import is_simplified
from lookaway.grading.prose.sentences import Statement
from lookaway.grading.text.notation import squeezed
from lookaway.grading.values.formulas import Formula
from lookaway.grading.values.kinds import (
    Amount,
    Named,
    Ratio,
    Relation,
    amounts_in,
    formulas_in,
    unnamed,
)
from lookaway.grading.values.questions import is_quoted, wants
from lookaway.grading.values.working import is_unfinished, outline

_NOTATIONS = (
    r"\d",
    r"[a-z] ?[<>≤≥]|[<>≤≥] ?[a-z]",
    r"(?i)(?<![a-z])[ap]\.?m\b|morning|afternoon|evening",
)
_NOT_AS_FAR = unsure("Its value is right, but it is not worked out as far as the key.")
_CALCULATION = re.compile(r"\W*\d.*=")


def _last_side(statement: Statement) -> str:
    is_one_value = isinstance(statement.value, Named | Amount)
    return statement.text.rpartition("=")[2] if is_one_value else statement.text


def _outlines(statement: Statement) -> Counter[object]:
    return Counter(outline(formula.tree) for formula in formulas_in(statement.value))


def is_written_alike(key: Statement, given: Statement) -> bool:
    """Apart from the order of terms and factors, and a unit that is left out."""

    def manner(statement: Statement) -> tuple[object, ...]:
        notations = [bool(re.search(each, _last_side(statement))) for each in _NOTATIONS]
        totals = [amount.has_several_units for amount in amounts_in(statement.value)]
        return _outlines(statement), notations, totals

    return manner(key) == manner(given)


def judge_working(key: Statement, given: Statement, question: str, *, has_a_form: bool) -> Finding:
    """An answer must be worked out as far as the key is. A key that is not may be so on purpose."""
    findings = [SAME]
    wanted = list(formulas_in(key.value))
    is_relation = isinstance(unnamed(key.value), Relation)
    if wanted and not is_relation and not any(is_unfinished(formula.tree) for formula in wanted):
        findings += (_judge_finish(formula, question) for formula in formulas_in(given.value))
    is_algebra = not all(formula.is_number for formula in wanted)
    if is_algebra and is_simplified(key.value) and not is_simplified(given.value):
        findings.append(_NOT_AS_FAR)
    if not has_a_form and _is_deliberate(key) and not _has_the_same_numbers(key, given):
        findings.append(unsure("Its value is right, but the key may be written so on purpose."))
    return worst(findings)


def _judge_finish(formula: Formula, question: str) -> Finding:
    certainty = is_unfinished(formula.tree)
    # 2^10 may do for "How many subsets has a set of ten?", but not if both numbers were given.
    given = set(re.findall(r"\d+", question))
    may_be_copied = not question or set(re.findall(r"\d+", formula.text)) <= given
    if certainty == "surely" or (certainty and may_be_copied):
        return differs("It is a calculation that is not worked out.")
    return _NOT_AS_FAR if certainty else SAME


def _is_deliberate(key: Statement) -> bool:
    """As 4/8, £15 : £25, 300 + 40 + 5 and 3 × 4 = 12 are."""
    value = unnamed(key.value)
    if isinstance(value, Ratio):
        return not is_simplified(value) or value.terms[0].unit is not None
    if not (isinstance(value, Amount) and value.formula.is_number):
        return False
    is_calculation = is_unfinished(value.formula.tree) == "surely" or _CALCULATION.match(key.text)
    return bool(is_calculation) or (value.formula.value.is_Rational and not is_simplified(value))


def _has_the_same_numbers(key: Statement, given: Statement) -> bool:
    if (ours := _CALCULATION.match(key.text)) and (theirs := _CALCULATION.match(given.text)):
        return squeezed(ours[0]).replace("x", "*") == squeezed(theirs[0]).replace("x", "*")
    return _outlines(key) == _outlines(given) and not ours


def repeats_the_question(key: Statement, given: Statement, question: str) -> Finding:
    written = _last_side(given)
    match amounts_in(key.value), amounts_in(given.value):
        case [Amount(unit=ours)], [Amount(number, theirs)] if ours and theirs and ours != theirs:
            is_copied = is_quoted(number.text, question) or is_quoted(written, question)
        case _:
            is_copied = is_quoted(written, question) and squeezed(written) not in squeezed(key.text)
            # 5 is no copy if the key is 5 cm. It is one if the key is "five".
            is_as_the_key = _outlines(key) == _outlines(given) and bool(_outlines(key))
            is_copied &= not is_as_the_key or (
                wants("a form", question) and not is_written_alike(key, given)
            )
    if not is_copied:
        return SAME
    if wants("a calculation", question):
        return differs("It repeats the question.")
    return unsure("Its value is right, but it may only repeat the question.")
