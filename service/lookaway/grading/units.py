"""Splits a unit or a label from a value. Math-Verify would drop it, and call 10 cm 10 m."""

import re
from fractions import Fraction
from typing import Any, NamedTuple

import pint

from lookaway.grading import Undecided
from lookaway.grading.notation import MATH_WORDS

_REGISTRY: Any = pint.UnitRegistry(non_int_type=Fraction)
for _definition in (
    "dollar = [dollars]",
    "penny = dollar / 100",
    "euro = [euros]",
    "quid = [quid]",
):
    _REGISTRY.define(_definition)
_SIGNS = {"$": "dollar", "€": "euro", "£": "quid"}
_NAMES = {
    **_SIGNS,
    **{"%": "percent", "°": "degree", "¢": "penny", "cent": "penny", "cents": "penny"},
    **{"°c": "degC", "°f": "degF", "per": "/", "mins": "min", "hrs": "hr", "secs": "s"},
}
# Pint knows nearly any short word, so only these are units; other words are labels.
_KNOWN = re.compile(
    r"[kcdm]?m|in|ft|yd|mi|[km]?g|lbs?|oz|[cdm]?l|m?s|sec|min|hr?|mph|kph|rad|deg|/"
    r"|(?:(?:kilo|centi|deci|milli)?(?:met(?:er|re)|gram|lit(?:er|re)|second)|inch(?:e)?|foot|feet"
    r"|yard|mile|pound|ounce|ton|tonne|gallon|quart|pint|cup|minute|hour|day|week|month|year"
    r"|degree|radian|percent|dollar|euro|sq|square|squared|cubic|cubed)s?"
)
_POWER = r"(?: ?\^ ?\{?-?\d\}?)?"
_SUFFIX = re.compile(
    r"(?P<value>.*?(?:[\d)}]|\\pi))(?P<gap> *)"
    rf"(?P<unit>(?:[%°¢$€£]|[A-Za-z']+(?![A-Za-z'])){_POWER}"
    rf"(?:[ /,.]*[A-Za-z']+(?![A-Za-z']){_POWER})*)"
)
_CHANGES_THE_VALUE = re.compile(
    r"\b(?:or|less|more|least|most|times|plus|minus|squared|cubed|half|dozens?|\w+(?:ths?|illion))\b"
)


class Measure(NamedTuple):
    value: str
    unit: Any = None
    may_be_variable: bool = False
    """As the m of 10m."""


def split_unit(text: str) -> Measure:
    if priced := re.fullmatch(r"(.*?)([$€£]) ?(-?[\d.][^$€£]*)", text):
        rest = split_unit(priced[1] + priced[3])
        return Measure(re.sub("[$€£]", "", rest.value), _REGISTRY.Unit(_SIGNS[priced[2]]))
    if not (found := _SUFFIX.fullmatch(text)):
        return Measure(text)
    words = re.findall(
        rf"(°[CF]\b|[%°¢$€£/]|[A-Za-z']+)({_POWER})", found["unit"].replace("° ", "°")
    )
    parts = []
    for word, power in words:
        name = word.lower()
        if not (name in _NAMES or _KNOWN.fullmatch(name)):
            break
        parts.append(_NAMES.get(name, name) + re.sub("[{} ]", "", power))
    label = " ".join(word for word, _ in words[len(parts) :]).lower()
    if parts[-1:] == ["/"]:  # As in dollars per ticket.
        parts.pop()
    if not parts and (
        len(label.split()[0]) < 3 or label.split()[0] in MATH_WORDS or not found["gap"]
    ):
        return Measure(text)
    if _CHANGES_THE_VALUE.search(re.sub(r"\b(?:months?|lengths?|paths?|widths?)\b", "", label)):
        raise Undecided("the words after the value may change it")
    try:
        unit = _REGISTRY.Unit(" ".join(parts)) if parts else None
    except (pint.PintError, AssertionError):  # As in square units.
        unit = None
    return Measure(
        found["value"],
        unit,
        not found["gap"] and len(parts) == 1 and len(words[0][0]) == 1 and words[0][0].isalpha(),
    )


def conversion(source: Any, target: Any) -> Fraction | None:
    """What a value in `source` is multiplied by; None if the two measure different things."""
    if source == target:
        return Fraction(1)
    try:
        if _REGISTRY.Quantity(0, source).to(target).magnitude:
            raise Undecided("the temperatures are on different scales")
        return Fraction(_REGISTRY.Quantity(1, source).to(target).magnitude)
    except pint.DimensionalityError:
        return None
