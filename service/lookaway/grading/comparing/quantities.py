"""Compares two numbers, either of which may have a unit."""

import re

from lookaway.grading.comparing.findings import Finding, Rules, best, differs, unsure, worst
from lookaway.grading.comparing.numbers import compare_numbers, decimals
from lookaway.grading.values.kinds import Amount
from lookaway.grading.values.questions import asking_sentence, stated_units, wants
from lookaway.grading.values.units import (
    Unit,
    convert,
    is_made_of,
    is_money,
    is_named,
    is_short_for,
)

_ABOUT_HEAT = r"(?i)temperature|thermometer|warm|cold|° ?[CF]\b"
_DIMENSIONS = {"perimeter": 1, "circumference": 1, "area": 2, "volume": 3}


def compare_quantities(key: Amount, given: Amount, rules: Rules) -> Finding:
    """The unit that the problem gives stands in for one that is left out."""
    asked = rules.guide.unit
    ours, theirs = asked if key.unit is None else key.unit, given.unit
    if theirs is None and asked is not None and convert(1, asked, ours) is not None:
        theirs = asked if asked != ours else None
    as_written = _in_unit(key, given, None, None, rules)
    if ours is None or theirs is None:
        if (unit := ours or theirs) is None:
            return as_written
        if is_named(unit, "percent") or (is_named(unit, "degree") and _has_pi(key, given)):
            # 50% is also 0.5, and 90° is also π/2.
            converted = _in_unit(key, given, theirs, ours, rules)
            return best([converted, _with_one_unit(key, given, as_written, unit, rules)])
        return _with_one_unit(key, given, as_written, unit, rules)
    if is_short_for(ours, theirs) or is_short_for(theirs, ours):
        if is_named(ours, "degree") and not re.search(_ABOUT_HEAT, rules.guide.question):
            return worst([as_written, unsure("It is a temperature, and the key may be an angle.")])
        return as_written
    if key.unit is None and convert(1, theirs, ours) is None:
        return worst([as_written, unsure("Its unit is not the one that the problem gives.")])
    return _in_unit(key, given, theirs, ours, rules)


def _has_pi(*amounts: Amount) -> bool:
    return any(re.search("π|pi", amount.formula.text) for amount in amounts)


def _in_unit(key: Amount, given: Amount, source: Unit, target: Unit, rules: Rules) -> Finding:
    wanted, found = key.formula, given.formula
    if (value := convert(found.value, source, target)) is None:
        return differs("Its unit measures something other than the key's.")
    places = decimals(wanted.text), decimals(found.text) if source == target else None
    finding = compare_numbers(wanted.value, value, places, rules)
    if finding.verdict != "incorrect" or source == target:
        return finding
    if found.value == wanted.value:
        return differs("Its unit differs from the key's.")
    in_its_unit = convert(wanted.value, target, source)
    rounding = compare_numbers(
        in_its_unit, found.value, (None, decimals(found.text)), Rules(rules.guide)
    )
    return finding if rounding.verdict == "incorrect" else rounding


def _with_one_unit(
    key: Amount, given: Amount, as_written: Finding, unit: Unit, rules: Rules
) -> Finding:
    """A unit that one side leaves out is the other's, unless something speaks against that."""
    if as_written.verdict == "incorrect" and _may_be_in_another_unit(key, given, unit):
        return unsure("Only one of it and the key has a unit, and they may be the same amount.")
    if not as_written.is_correct:
        return as_written
    letter, question = key.unit_or_variable[:1], rules.guide.question
    if letter and (not question or re.search(rf"(?<![\w'])(?<!\d ){letter}\b", question)):
        return unsure(
            f"The key's {letter} may be a unit or a variable. For a unit, put a space before it."
        )
    if given.unit is not None and not _suits(given, rules.guide.question):
        return unsure("The key has no unit, and the answer's may be the wrong one.")
    return as_written


def _suits(given: Amount, question: str) -> bool:
    """Whether the answer's unit is one that the question could be asking for."""
    unit, asking, stated = given.unit, asking_sentence(question).lower(), stated_units(question)
    if is_named(unit, "percent"):
        if not question:  # 0.5 may be the share that 50% is.
            return not 0 < abs(given.formula.value) < 1
        is_mentioned = re.search("(?i)%|per ?cent", question) and "% of" not in asking
        return bool(is_mentioned) or wants("a percentage", question)
    if re.search(r"\bangle\b", asking) and is_named(unit, "degree", "radian"):
        return True
    powers = {power for word, power in _DIMENSIONS.items() if word in asking}
    if "how many" in asking or (powers and unit.dimensionality.get("[length]") not in powers):
        return False
    return (
        is_made_of(unit, stated) if stated else not re.search(r"find angle|size of angle", asking)
    )


def _may_be_in_another_unit(key: Amount, given: Amount, unit: Unit) -> bool:
    if is_named(unit, "percent", "degree"):
        return False
    if given.unit is None and not is_money(unit) and not key.has_several_units:
        return False
    first, second = key.formula.value, given.formula.value
    steps = (100,) if is_money(unit) else (10, 12, 60, 100, 1000)
    return any(first == second * step or second == first * step for step in steps)
