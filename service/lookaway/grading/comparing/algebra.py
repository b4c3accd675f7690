"""Whether two numbers, expressions or equations are the same."""

from random import Random
from typing import Any

import sympy

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure
from lookaway.grading.values.kinds import Region, Relation

_DIGITS = 60
_POINTS = 12
_MIRRORED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}


def is_equal(first: Any, second: Any) -> bool:
    """Of two numbers: exactly, or to 50 digits if they are irrational."""
    if first == second:
        return True
    gap = first - second
    if gap.is_Rational or not (first.is_finite and second.is_finite):
        return False
    return _is_close(first.evalf(_DIGITS), second.evalf(_DIGITS)) and _is_tiny(gap)


def _is_close(first: Any, second: Any) -> bool:
    return bool(abs(first - second) <= (abs(first) + abs(second)) * 1e-45 + sympy.Float("1e-400"))


def _is_tiny(gap: Any) -> bool:
    return bool(abs(gap.evalf(_DIGITS, maxn=2000)) < 1e-50)


def compare_expressions(key: Any, given: Any) -> Finding:
    """At fixed points where both are real. Unlike simplifying, that can also show a difference."""
    if key == given:
        return SAME
    pairs, is_partial = _samples(key, given)
    if not all(_is_close(*pair) or abs(pair[0]) + abs(pair[1]) < 1e-90 for pair in pairs):
        return differs()
    if len(pairs) < 3 or (is_partial and (key - given).has(sympy.Abs)):
        return unsure("It agrees with the key only for some values of its variables.")
    return SAME


def differ_by_a_constant(key: Any, given: Any) -> bool:
    """As two antiderivatives do, each with its + C."""
    constants = sympy.symbols("c k")
    if not all(set(sympy.Add.make_args(each)) & set(constants) for each in (key, given)):
        return False
    variables = (key.free_symbols | given.free_symbols) - set(constants)
    if len(variables) != 1 or not variables <= set(sympy.symbols("x t u θ")):
        return False
    # y = 2x + 3 + c could be a line, so the constant must be all that the key adds.
    has_a_number = any(term.is_number for term in sympy.Add.make_args(key))
    slopes = (each.diff(*variables) for each in (key, given))
    return (
        not has_a_number
        and not key.has(sympy.Abs)
        and not given.has(sympy.Abs)
        and compare_expressions(*slopes).is_correct
    )


def _samples(*expressions: Any) -> tuple[list[tuple[Any, ...]], bool]:
    """Their values, and whether one of them is real where another is not."""
    random, samples, is_partial = Random(0), [], False
    symbols = sorted(set().union(*(each.free_symbols for each in expressions)), key=str)
    is_complex = any(each.has(sympy.I) for each in expressions)
    for number in range(_POINTS):
        # Half of the points are positive, for roots and logarithms, and they reach from 0.1 to 100.
        signs = (1, -1) if number % 2 else (1,)
        point = {
            s: sympy.Float(
                random.choice(signs) * 10 ** random.uniform(-1, 1 + number // 8), _DIGITS * 2
            )
            for s in symbols
        }
        values = tuple(each.xreplace(point).evalf(_DIGITS) for each in expressions)
        usable = [bool(value.is_finite and (is_complex or value.is_real)) for value in values]
        is_partial |= any(usable) and not all(usable)
        if all(usable):
            samples.append(values)
    return samples, is_partial


def compare_relations(key: Relation, given: Relation) -> Finding:
    """Equations and inequalities are the same if one is a multiple of the other."""
    if len(key.signs) != len(given.signs):
        return unsure("It has another number of signs than the key.")
    if len(key.signs) > 1 or all(side.is_number for side in key.sides):
        return _side_by_side(key, given)
    wanted, found = (each.sides[0].value - each.sides[1].value for each in (key, given))
    if wanted.free_symbols != found.free_symbols and len(wanted.free_symbols) == len(
        found.free_symbols
    ):
        return unsure("It has other letters than the key.")
    ratios = [a / b for a, b in _samples(wanted, found)[0] if abs(b) > 1e-90]
    if (
        len(ratios) < 3
        or not all(_is_close(ratios[0], ratio) for ratio in ratios)
        or abs(ratios[0]) < 1e-90
    ):
        if all(side.is_polynomial() for side in (wanted, found)):
            return differs("It is not equivalent to the key.")
        # With fractions or roots, a rearranged equation need not be a multiple.
        return unsure("I could not tell whether it is the key rearranged.")
    if len(wanted.free_symbols) == 1 and wanted.diff(*wanted.free_symbols).is_number:
        # Any two such equations with one solution are multiples, whatever they say.
        return _side_by_side(key, given)
    sign = given.signs[0] if not ratios[0].is_negative else _MIRRORED[given.signs[0]]
    return SAME if sign == key.signs[0] else differs("Its sign differs from the key's.")


def _side_by_side(key: Relation, given: Relation) -> Finding:
    mirrored = Relation(given.sides[::-1], tuple(_MIRRORED[sign] for sign in given.signs[::-1]))
    for each in (given, mirrored):
        pairs = zip(key.sides, each.sides, strict=True)
        if each.signs == key.signs and all(
            compare_expressions(a.value, b.value).is_correct for a, b in pairs
        ):
            return SAME
    if all(side.is_number for side in key.sides + given.sides) and "=" not in key.signs:
        return differs("Its numbers or signs differ from the key's.")
    return unsure("I could not tell whether it is the key rearranged.")


def compare_regions(key: Region, given: Region) -> Finding:
    if sympy.SymmetricDifference(key.numbers, given.numbers).is_empty is not True:
        ends = (sorted(each.numbers.boundary) for each in (key, given))
        gaps = [abs(ours - theirs) / (abs(ours) or 1) for ours, theirs in zip(*ends, strict=False)]
        if 0 < max(gaps, default=0) < 0.01:
            return unsure("Its ends may differ from the key's only by rounding.")
        return differs("It holds other numbers than the key.")
    if key.variable and given.variable and key.variable != given.variable:
        return unsure(f"It is about {given.variable}, and the key about {key.variable}.")
    return SAME
