"""What to make of an answer that is of another kind than the key."""

import sympy

from lookaway.grading.comparing.findings import Finding, differs, unsure
from lookaway.grading.values.formulas import Formula, read_formula
from lookaway.grading.values.kinds import (
    Amount,
    Date,
    Matrix,
    Named,
    Quotient,
    Ratio,
    Region,
    Relation,
    Several,
    Time,
    Value,
    unnamed,
)
from lookaway.grading.values.questions import wants

_NAMES = {
    Ratio: "a ratio",
    Quotient: "a quotient with a remainder",
    Time: "a time of day",
    Date: "a date",
    Region: "a range of numbers",
    Matrix: "a matrix",
}


def converted(value: Value, like: Value, question: str) -> Value:
    """As a value of `like`'s kind, if it can be written so."""
    match value, like:
        case Named(), Relation():
            return _as_equation(value) or value
        case Named(name), Named(other) if name.lower() != other.lower() and _as_equation(like):
            return _as_equation(value) or value
        case Matrix(rows), Several(_, "point") if 1 in (len(rows), max(map(len, rows))):
            return Several(sum(rows, ()), "point")
        case Amount(), Matrix(rows) if max(map(len, rows)) == 1:
            return converted(value, Several(sum(rows, ()), "point"), question)
        case Amount(formula), Several(items, "point") if formula.letters & {"j", "k"}:
            return _as_vector(formula, len(items)) or value
        case Several((Amount(low), Amount(high)), "point"), Region(numbers):
            is_interval = low.is_number and high.is_number and not wants("a point", question)
            if is_interval and numbers == sympy.Interval.open(low.value, high.value):
                return like
        case Quotient(whole, 0), Amount():
            return Amount(number) if (number := read_formula(str(whole), None)) else value
    return value


def _as_equation(named: Named) -> Relation | None:
    """Of y = 2x + 1. Not of x = 4, which gives a value."""
    name = read_formula(named.name, None) if len(named.name) == 1 else None
    if name and isinstance(named.value, Amount) and not named.value.formula.is_number:
        return Relation((name, named.value.formula), ("=",))
    return None


def _as_vector(formula: Formula, size: int) -> Several | None:
    axes, vector = [sympy.I, *sympy.symbols("j k")][:size], formula.value.expand()
    parts = [vector.coeff(axis) for axis in axes]
    amounts = tuple(Amount(each) for part in parts if (each := read_formula(str(part), None)))
    is_whole = len(amounts) == size and sum(map(sympy.Mul, parts, axes)) == vector
    return Several(amounts, "point") if is_whole else None


def of_another_kind(key: Value, given: Value, question: str) -> Finding:
    """Some kinds can never answer for others. The rest may be a notation that I do not know."""
    why = f"It is {_describe(given)}, and the key is {_describe(key)}."
    match key, unnamed(given):
        case Amount(wanted), Relation((left, right), ("=",)) if wanted.is_number:
            gap = left.value - right.value
            is_unsolved = len(gap.free_symbols) == 1 and gap.is_polynomial()
            if is_unsolved and not wants("an equation", question):
                return differs("It is an equation that is still to be solved.")
        case Region(), Relation((left, right)) if len(left.letters | right.letters) == 1:
            return differs("It is an inequality that is still to be solved.")
        case Region(), Several(items, "set") if all(isinstance(item, Amount) for item in items):
            return differs(why)
        case (Region(), Amount(formula)) | (Amount(formula), Region()) if formula.is_number:
            return differs(why)
        case Amount(formula), Quotient() if not wants("a part of a division", question):
            return differs(why) if formula.value.is_Integer else unsure(why)
        case Quotient(), Amount(formula, subject=()) if formula.value.is_Integer:
            return differs(why)
    return unsure(why)


def _describe(value: Value) -> str:
    match value := unnamed(value):
        case Amount(formula):
            return "a number" if formula.is_number else "an expression"
        case Relation(_, signs):
            return "an equation" if "=" in signs else "an inequality"
        case Several(_, kind):
            return "a point" if kind == "point" else "a list of values"
    return _NAMES[type(value)]
