"""Reads units and currencies with Pint, and converts between them."""

import re
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import pint
import sympy
from babel.units import format_unit

Unit = Any
_REGISTRY: Any = pint.UnitRegistry(non_int_type=Fraction)
for _name in ("dollar", "euro", "sterling", "rupee", "yen", "plain_unit"):
    _REGISTRY.define(f"{_name} = [{_name}]")
for _definition in ("us_cent = dollar / 100", "euro_cent = euro / 100", "penny = sterling / 100"):
    _REGISTRY.define(_definition)

# Pint finds a unit in nearly any short word, so only those that school problems use are taken.
_UNPREFIXED = (
    "inch foot yard mile pound ounce stone ton metric_ton gallon quart pint cup acre hectare "
    "minute hour day week month year century degree radian percent kelvin mile_per_hour "
    "kilometer_per_hour cubic_centimeter degree_Celsius degree_Fahrenheit"
)
_PREFIXES = {
    name: ["", *prefixes.split()]
    for names, prefixes in {
        "meter gram liter second ampere mole": "kilo deci centi milli micro nano",
        "watt watt_hour joule newton volt ohm hertz pascal byte": "milli kilo mega giga",
        "calorie": "kilo",
        _UNPREFIXED: "",
    }.items()
    for name in names.split()
}
_SPELLINGS = {
    spelling: name
    for name, spellings in {
        "dollar": "$ dollar dollars usd bucks",
        "us_cent": "¢ cent cents",
        "euro": "€ euro euros eur",
        "sterling": "£ gbp quid",
        "penny": "p pence penny pennies",
        "rupee": "₹ rs rupee rupees inr",
        "yen": "¥ yen yuan 元 円",
        "plain_unit": "unit units",
        "percent": "% pct percentage",
        "degree": "° degs",
        "degC": "°c celsius centigrade",
        "degF": "°f",
        "kph": "kmh kmph",
        "kilogram": "kilo kilos",
        "gram": "gm gms",
        "liter": "ltr ltrs",
        "foot": "'",
        "inch": '"',
    }.items()
    for spelling in spellings.split()
}
CURRENCY = r"[$€£₹¥]|Rs\.?|USD|EUR|GBP"
_POWERS = {"square": 2, "sq": 2, "squared": 2, "cubic": 3, "cu": 3, "cubed": 3}
_FACTOR = re.compile(
    r" ?(?P<link>/|\*|(?:per|an?|each|every) )? ?(?:(?P<before>square|sq|cubic|cu)(?:\.? |\.))?"
    r"(?P<name>°[CF]\b|[%°¢$€£₹¥'\"]|[^\W\d_]+)\.?"
    r"(?: ?\^ ?\(?(?P<power>-?\d)\)?|(?P<digit>[23])(?![\d.])| (?P<after>squared|cubed|sq)\b)?",
    re.IGNORECASE,
)
_LANGUAGES = ("es", "fr", "de", "pt", "it", "nl", "ru", "zh", "ja")
_TRANSLATED = "millimeter centimeter meter kilometer gram kilogram liter milliliter"
_TRANSLATED += " second minute hour day degree"


def read_unit(text: str, like: Unit = None) -> tuple[Unit, str]:
    """The unit that the text begins with, or None, and the rest. `like` says what a pound is."""
    original = text = re.sub(r"^(k?m)(s|h)\^?\(?-([12])\)?", r"\1/\2^\3", text)
    text = re.sub(r"(?i)^per ?cent\b", "%", text)
    text = re.sub(r"(?i)^(?:°|deg(?:rees?)?) ?(?=[cf]\b|celsius|centigrade|fahrenheit)", "", text)
    if text != original or _is_temperature(like):
        text = re.sub(r"(?i)^([cf])\b", r"°\1", text)
    unit, position = None, 0
    while found := _FACTOR.match(text, position):
        is_preposition = found["name"] == "in" and re.match(
            r" (?!long|wide|tall)[a-z]", text[found.end() :]
        )
        named = None if is_preposition else _named(found["name"], like)
        is_counted = unit is not None and not found["link"] and not found["power"]
        if named is None or is_counted:
            break
        word = (found["before"] or found["after"] or "").lower()
        power = int(found["power"] or found["digit"] or _POWERS.get(word, 1))
        named **= -power if found["link"] not in (None, "*") else power
        unit, position = named if unit is None else unit * named, found.end()
    return (unit, text[position:].strip()) if unit is not None else (None, original)


def _named(word: str, like: Unit) -> Unit:
    lower = word.lower()
    if lower in ("pound", "pounds") and like is not None and "[sterling]" in like.dimensionality:
        return _REGISTRY.sterling
    if lower in ("c", "cent", "cents") and is_money(like):
        return _REGISTRY.euro_cent if "[euro]" in like.dimensionality else _REGISTRY.us_cent
    if lower in ("ton", "tons") and like is not None and "[mass]" in like.dimensionality:
        return _REGISTRY.ton if is_named(like, "ton", "pound") else _REGISTRY.metric_ton
    if word == "m" and is_named(like, "hour", "minute", "second"):
        return _REGISTRY.minute
    if word == "m" and is_named(like, "mile", "mph", "mile / hour"):
        return _REGISTRY.mile
    name = _SPELLINGS.get(lower) or _pint_name(word) or _pint_name(lower)
    if not name and (len(word) > 3 or not word.isascii()):
        name = _translations().get(lower)
    return _REGISTRY.Unit(name) if name else None


@lru_cache(4096)
def _pint_name(word: str) -> str | None:
    for prefix, name, _ in (
        _REGISTRY.parse_unit_name(word) if word.isalpha() and word != "a" else ()
    ):
        if prefix in _PREFIXES.get(name, ()):
            return prefix + name
    return None


@cache
def _translations() -> dict[str, str]:
    return {
        re.sub(r"[\d\s]", "", format_unit(count, name, locale=language)).lower(): name
        for name in _TRANSLATED.split()
        for language in _LANGUAGES
        for count in (1, 2, 5)
    }


def is_money(unit: Unit) -> bool:
    currencies = ("[dollar]", "[euro]", "[sterling]", "[rupee]", "[yen]")
    return unit is not None and any(name in unit.dimensionality for name in currencies)


def _is_temperature(unit: Unit) -> bool:
    return unit is not None and "[temperature]" in unit.dimensionality


def is_named(unit: Unit, *names: str) -> bool:
    return unit is not None and unit in map(_REGISTRY.Unit, names)


def is_short_for(short: Unit, full: Unit) -> bool:
    """As "degrees" is for °C, and "$" for dollars an hour."""
    if is_named(short, "degree"):
        return _is_temperature(full)
    return is_money(short) and is_money(full) and (full / short).dimensionality.get("[time]") == -1


def is_made_of(unit: Unit, stated: list[Unit]) -> bool:
    """As km/h is of km and hours."""
    return set(_bases(unit)) <= {base for each in stated for base in _bases(each)}


def _bases(unit: Unit) -> list[Unit]:
    return [_REGISTRY.Unit(name) for name, _ in _REGISTRY.Quantity(1, unit).unit_items()]


def convert(value: Any, source: Unit, target: Unit) -> Any:
    """Exactly. None if the two measure different things. A unit of None is a pure number."""
    source, target = (_REGISTRY.Unit("") if unit is None else unit for unit in (source, target))
    if source == target:
        return value
    if is_named(source, "degree") or is_named(target, "degree"):
        if not all(is_named(unit, "degree", "radian", "") for unit in (source, target)):
            return None
        return value * (sympy.pi / 180) ** (1 if is_named(source, "degree") else -1)
    try:
        zero, one = (_REGISTRY.Quantity(Fraction(n), source).to(target).magnitude for n in (0, 1))
    except pint.DimensionalityError:
        return None
    return value * sympy.Rational(one - zero) + sympy.Rational(zero)
