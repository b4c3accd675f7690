"""Compares numbers and expressions, with their units and the words beside them."""

import re
from dataclasses import replace

import sympy

from lookaway.grading.comparing.algebra import compare_expressions, differ_by_a_constant, is_equal
from lookaway.grading.comparing.findings import Finding, Rules, unsure, worst
from lookaway.grading.comparing.labels import compare_labels, has_direction
from lookaway.grading.comparing.quantities import compare_quantities
from lookaway.grading.values.amounts import read_amount
from lookaway.grading.values.formulas import Formula
from lookaway.grading.values.kinds import Amount, Guide


def compare_amounts(key: Amount, given: Amount, rules: Rules) -> Finding:
    words = compare_labels(key, given, rules.guide)
    if not (key.formula.is_number and given.formula.is_number):
        finding = _compare_with_variables(key, given, rules.guide)
        has_leeway = rules.tolerance is not None or rules.precision is not None
        if finding.verdict == "incorrect" and has_leeway and "." in given.formula.text:
            finding = unsure("It differs from the key, and I allow a tolerance only for numbers.")
        return worst([finding, words])
    finding = compare_quantities(key, given, rules)
    if finding.verdict == "incorrect":
        is_opposite = is_equal(key.formula.value, -given.formula.value)
        if is_opposite and (has_direction(key) or has_direction(given)):
            return unsure("Its sign may be given in words.")
        may_be_a_unit = given.labels and given.unit is None and key.unit is not None
        if may_be_a_unit and words.verdict == "undecided":
            return words
    return worst([finding, words])


def _compare_with_variables(key: Amount, given: Amount, guide: Guide) -> Finding:
    if key.unit_or_variable and given.unit is None:
        as_variable = replace(guide, variables=given.formula.letters)
        key = read_amount(key.formula.text + key.unit_or_variable, as_variable) or key
    if None not in (key.unit, given.unit) and key.unit != given.unit:
        return unsure("Its unit differs from the key's, and I convert only numbers.")
    wanted, found = key.formula, given.formula
    finding = compare_expressions(wanted.value, found.value)
    if finding.verdict != "incorrect":
        return finding
    if differ_by_a_constant(wanted.value, found.value):
        return Finding("correct", "It differs from the key only in the constant of integration.")
    # "12cn" may be a misspelt unit, and "5k" five thousand.
    is_algebra = found.letters <= {"x", "y"} | guide.variables and not re.search(
        "[a-zA-Z]{2}", found.text
    )
    if wanted.is_number and not is_algebra:
        return unsure("I do not know what its letters stand for.")
    return unsure("It is the key with another letter.") if _is_renamed(wanted, found) else finding


def _is_renamed(key: Formula, given: Formula) -> bool:
    ours, theirs = key.letters - given.letters, given.letters - key.letters
    if len(ours) != 1 or len(theirs) != 1:
        return False
    renamed = given.value.subs(sympy.Symbol(*theirs), sympy.Symbol(*ours))
    return compare_expressions(key.value, renamed).is_correct
