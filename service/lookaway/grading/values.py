"""Whether two pieces of math are equal."""

import logging
import re
from fractions import Fraction
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import NormalizationConfig, latex2sympy
from math_verify import verify

from lookaway.grading import Undecided
from lookaway.grading.notation import to_latex
from lookaway.grading.units import Measure, conversion, split_unit

logging.getLogger("math_verify").setLevel(logging.CRITICAL)

_NORMALISATION = NormalizationConfig(malformed_operators=True)
_DIGITS = 60
_CALCULATOR_DIGITS = 7
_CLOCK = re.compile(r"(\d?\d):([0-5]\d) ?(?:([ap])\.? ?m)?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(0(?=,\d)|\d+(?=,(?!\d{3}\b)\d)),(\d+)(?![\d,.])")
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_POINTS_FOR_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:\.\d{3})+(?:,\d+|\.\d{3})(?![\d.,])")
_NAMED = re.compile(r"(?:m? ?\\angle |∠ ?)?[A-Za-z][A-Za-z_{}\d]{0,11}(?:\([a-z]\))? ?= ?")


def same_value(key: str, answer: str, precision: int | None = None) -> bool:
    """Both are `plain` text. With `precision`, numbers are compared to that many decimals."""
    if key == answer:
        return True
    if (clocks := [_CLOCK.fullmatch(text) for text in (key, answer)]) and all(clocks):
        (*time, half), (*other_time, other_half) = (clock.groups() for clock in clocks if clock)
        same_half = not (half and other_half) or half.lower() == other_half.lower()
        return same_half and list(map(int, time)) == list(map(int, other_time))
    key, answer = _without_names(key, answer)
    key, answer = _with_decimal_points(key, answer), _with_decimal_points(answer, key)

    wanted, given = split_unit(key), split_unit(answer)
    if wanted.may_be_variable and given.unit is None:
        if _equal(key, answer, precision):
            return True
        if _equal(wanted.value, given.value, precision):
            raise Undecided("the letter in the key may be a unit or a variable")
        return False
    for factor in _factors(wanted, given):
        if _equal(wanted.value, given.value, precision, factor):
            return True
    differ = wanted.value != given.value and _digits(wanted.value) == _digits(given.value)
    if differ and _ONE_GROUP.fullmatch(given.value):
        raise Undecided("the point or comma may mark decimals or thousands")
    return False


def _digits(number: str) -> str:
    """1.200 and 1200 give the same, and so do 1,200 and 1.2."""
    if _ONE_GROUP.fullmatch(number):
        return re.sub("[.,]", "", number)
    short = re.fullmatch(r"(\d{1,3})\.(\d{1,2})", number)
    return f"{short[1]}{short[2]:0<3}" if short else number


def _factors(wanted: Measure, given: Measure) -> list[Fraction]:
    """What the answer may be multiplied by. A unit that one side leaves out is understood."""
    if wanted.unit is not None and given.unit is not None:
        return [factor] if (factor := conversion(given.unit, wanted.unit)) else []
    unit = wanted.unit if given.unit is None else given.unit
    if unit is None or not unit.dimensionless:
        return [Fraction(1)]
    # 50% is also 0.5, and 90° is also pi/2.
    factor = conversion(unit, "") or Fraction(1)
    return [Fraction(1), 1 / factor if given.unit is None else factor]


def _without_names(key: str, answer: str) -> tuple[str, str]:
    """`x = 3`, `1 + 2 = 3` and `3` say the same, unless the two sides name different things."""
    names = [{found[0].strip(" =").lower() for found in _NAMED.finditer(t)} for t in (key, answer)]
    is_equation = "=" in key and not _NAMED.match(key)
    if is_equation or len(names[0]) > 1 or (names[0] and "=" in answer and names[0] != names[1]):
        return key, answer

    def right_sides(text: str) -> str:
        parts = re.split(r"(?:,|;| or | and )(?=[^=]*=)", text) if "=" in text else [text]
        if len(parts) > 1 and not all(_NAMED.match(part.strip()) for part in parts):
            parts = [text]
        return ", ".join(re.split(r"(?<![<>!])=|\\approx", part)[-1].strip() for part in parts)

    return right_sides(key), right_sides(answer)


def _with_decimal_points(text: str, other: str) -> str:
    """3,5 is a decimal unless the other side is a list too."""
    text = _POINTS_FOR_THOUSANDS.sub(lambda n: n[0].replace(".", "").replace(",", "."), text)
    lone = len(_DECIMAL_COMMA.findall(text)) == text.count(",") == 1 and text[0] not in "([{"
    is_list = re.search(r", | or | and |;", other) is not None
    return _DECIMAL_COMMA.sub(r"\1.\2", text) if lone and not is_list else text


def _parse(text: str) -> Any:
    latex = to_latex(text)
    if re.search(r"(?<![\\a-zA-Z{])[a-zA-Z]{4,}|\d \d", latex):
        raise Undecided("I could not tell which part of this is the answer")
    try:
        return latex2sympy(latex, normalization_config=_NORMALISATION)
    except Exception:  # The parser raises nothing narrower.
        raise Undecided("I could not read the answer or the key as math") from None


def _equal(key: str, answer: str, precision: int | None, factor: Fraction = Fraction(1)) -> bool:
    wanted, given = _parse(key), _parse(answer)
    if _is_real(wanted) and _is_real(given):
        decimals = [_decimals(key), _decimals(answer) if factor == 1 else None]
        if factor.denominator > 10**9 or factor.numerator > 10**9:  # It has pi in it.
            precision = 9 if precision is None else precision
        return _same_number(_exact(wanted), _exact(given) * factor, decimals, precision)
    if all(isinstance(side, sympy.Eq) and side.free_symbols for side in (wanted, given)):
        ratio = sympy.simplify(_exact(wanted.lhs - wanted.rhs) / _exact(given.lhs - given.rhs))
        return bool(ratio.is_number and ratio.is_finite and ratio != 0)
    if factor != 1:
        return False
    return verify(
        wanted, given, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True
    )


def _is_real(value: Any) -> bool:
    return isinstance(value, sympy.Expr) and value.is_number and bool(value.evalf().is_real)


def _exact(value: Any) -> Any:
    return value.xreplace({f: sympy.Rational(str(f)) for f in value.atoms(sympy.Float)})


def _decimals(text: str) -> int | None:
    found = re.fullmatch(r"-?[\d,]*\.(\d+)", text)
    return len(found[1]) if found else None


def _same_number(
    wanted: Any, given: Any, decimals: list[int | None], precision: int | None
) -> bool:
    """Math-Verify rounds to six decimals, which makes all small numbers equal."""
    gap, size = abs(wanted - given).evalf(_DIGITS, maxn=2000), abs(wanted).evalf(_DIGITS)
    exact = wanted.doit() - given.doit()
    if exact == 0 or (gap <= size * 1e-50 and not exact.is_Rational):
        return True
    if precision is not None:
        return bool(gap * 2 * 10**precision < 1)
    for places, other in zip(decimals, reversed(decimals), strict=True):
        is_rounding = places and (other or 99) > places and gap * 2 * 10**places <= 1
        if is_rounding and gap * 10 ** (_CALCULATOR_DIGITS - 1) < size:
            return True
        if is_rounding and gap * 20 < size:
            raise Undecided("they differ only by rounding; give `precision` to accept that")
    return False
