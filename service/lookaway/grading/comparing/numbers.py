"""Whether two numbers agree closely enough."""

import re
from typing import Any

import sympy

from lookaway.grading.comparing.algebra import is_equal
from lookaway.grading.comparing.findings import SAME, Finding, Rules, differs, unsure

_CALCULATOR_DIGITS = 7
ROUNDED = unsure(
    "It differs from the key only by rounding. Give `precision` or `tolerance` to decide that."
)


def decimals(text: str) -> int | None:
    found = re.fullmatch(r"-?\d*\.(\d+)", text)
    return len(found[1]) if found else None


def compare_numbers(
    key: Any, given: Any, places: tuple[int | None, int | None], rules: Rules
) -> Finding:
    """`places` are the decimals that each was written with."""
    if is_equal(key, given):
        return SAME
    if not (key.is_finite and given.is_finite):
        return differs()
    gap, size = abs(key - given), abs(key)
    if (tolerance := rules.tolerance) is not None:
        allowed = sympy.Rational(str(tolerance).rstrip("%"))
        if gap <= (allowed * size / 100 if isinstance(tolerance, str) else allowed):
            return Finding("correct", "It is within the tolerance of the key.")
        return differs("It is further from the key than the tolerance allows.")
    if rules.precision is not None:
        if key and not _rounded(key, rules.precision) and not _rounded(given, rules.precision):
            return unsure(
                f"Both it and the key round to 0. Give a `precision` above {rules.precision}."
            )
        rounds_alike = _rounded(key, rules.precision) == _rounded(given, rules.precision)
        if rounds_alike or gap * 2 * 10**rules.precision < 1:
            return Finding("correct", f"It matches the key to {rules.precision} decimal places.")
        return differs()
    for own, other in (places, places[::-1]):
        if own and (other or 99) > own and gap * 10**own < 1:
            is_rounding = gap * 2 * 10**own <= 1
            if gap * 10 ** (_CALCULATOR_DIGITS - 1) < size:
                return Finding("correct", "It matches the key to seven digits.")
            if gap * 20 < size and (
                is_rounding or (own > 1 and other is None and _is_cut_off(key, given, places))
            ):
                return ROUNDED
    return differs()


def _is_cut_off(key: Any, given: Any, places: tuple[int | None, int | None]) -> bool:
    """As 0.66 is 2/3."""
    return bool(abs(given) < abs(key)) == (places[1] is not None)


def _rounded(value: Any, places: int) -> Any:
    """Halves go away from zero, as at school."""
    return sympy.sign(value) * sympy.floor(abs(value) * 10**places + sympy.S.Half)
