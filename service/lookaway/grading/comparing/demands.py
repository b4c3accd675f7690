"""Holds an answer whose value is right to the form that the teacher or the question asks for."""

import re
from collections.abc import Iterator

from lookaway.grading import Form
from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure, worst
from lookaway.grading.comparing.forms import TESTS, Test, in_unit, is_simplified
from lookaway.grading.comparing.likeness import (
    is_written_alike,
    judge_working,
    repeats_the_question,
)
from lookaway.grading.comparing.numbers import decimals
from lookaway.grading.prose.sentences import Statement
from lookaway.grading.values.kinds import Amount, Named, Value, amounts_in, formulas_in
from lookaway.grading.values.questions import asked_forms, asked_places, asked_unit, wants
from lookaway.grading.values.units import is_named, read_unit


def judge_form(key: Statement, given: Statement, form: str | None, question: str) -> Finding:
    if form == Form.ANY:
        return SAME
    if form is None:
        # The key must pass too, which guards against a misread question.
        tests = {name: test for name, test in _asked_tests(key.value, question) if test(key.value)}
    else:
        tests = dict([_test_of(form, key.value)])
    failed = [name for name, test in tests.items() if not test(given.value)]
    findings = [differs(f"Its value is right, but it is not {name}.") for name in failed]
    if TESTS[Form.FACTORISED][0] not in tests:
        findings.append(judge_working(key, given, question, has_a_form=bool(tests)))
    if form is None:
        findings.append(repeats_the_question(key, given, question))
    is_settled = {name for name in tests if not name.startswith(("simplified", "solved"))}
    is_uncheckable = form and not any(formulas_in(given.value)) and form != Form.LOWEST_TERMS
    is_asked = is_uncheckable or (wants("a form", question) and not is_settled)
    if is_asked and not is_written_alike(key, given):
        findings.append(unsure("Its value is right, but I could not tell that its form is."))
    return worst([SAME, *findings])


def _test_of(form: str, key: Value) -> tuple[str, Test]:
    if form != Form.PERCENT:
        return TESTS.get(form) or (f"in {form}", in_unit(read_unit(form)[0]))
    name, is_a_number = TESTS[form]
    percentages = [
        amount.formula.value
        for amount in amounts_in(key)
        if is_named(amount.unit, "percent")
        or (amount.formula.is_number and amount.formula.value > 1)
    ]

    def is_a_percentage(value: Value) -> bool:
        """A bare 75 will do for 75%, and a bare 0.75 will not."""
        bare = [amount.formula.value for amount in amounts_in(value) if amount.unit is None]
        return is_a_number(value) and all(number in percentages for number in bare)

    return name, is_a_percentage


def _asked_tests(key: Value, question: str) -> Iterator[tuple[str, Test]]:
    amounts = amounts_in(key)
    yield from (_test_of(form, key) for form in asked_forms(question))
    if wants("a simplification", question):
        yield "simplified", is_simplified
    if wants("a subject", question) and isinstance(key, Named):
        yield f"solved for {key.name}", lambda value: _is_solved_for(key.name, value)
    if (asked := asked_unit(question)) and amounts:
        yield f"in {asked[0]}", in_unit(asked[1])
    if (places := asked_places(question)) is not None:
        yield "rounded as asked", lambda value: all(n <= places for n in _places(value))
    if re.search(r"(?i)\bround\b.*(?:decimal place|d\.?p\b)|significant|\bs\.?f\b", question):
        yield "written with the digits asked for", lambda value: _places(value) == _places(key)


def _places(value: Value) -> list[int]:
    return [decimals(amount.formula.text) or 0 for amount in amounts_in(value)]


def _is_solved_for(name: str, value: Value) -> bool:
    return isinstance(value, Amount) or (
        isinstance(value, Named) and value.name.lower() == name.lower()
    )
