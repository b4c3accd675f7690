"""Rewrites numbers and operations in words as digits and symbols, and drops digit grouping."""

import re
from contextlib import suppress
from decimal import Decimal

import cn2an
from text_to_num import alpha2digit, text2num

from lookaway.grading.text.vocabulary import is_english

CHINESE_NUMBER = r"[\d.]*[负零〇一二两三四五六七八九十百千万亿点]+"
_OTHER_LANGUAGES = ("fr", "es", "de", "pt", "it", "nl")
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6}
_SCALES |= {"crore": 10**7, "billion": 10**9, "trillion": 10**12}
_SCALE = "|".join(_SCALES)
_DENOMINATORS = {"half": "2", "halve": "2", "quarter": "4"}
_DENOMINATOR = r"half|halve|quarter|third|[a-z]{2,}th"
_NO_NUMBER = (
    r"(?i)(?<!the )(?<!^)second\b"
    r"|\b(?:the|this|that|which|each|an?|no)(?: [a-z]+)? one\b(?= ?$|[,.]| (?:is|that|with))"
)
_OPERATIONS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"(\d)(?: wholes?)? and (?=\d+/\d)", r"\1 "),
        (r"^(?:an?|1) ([a-z]+) and 1/2$", r"1 1/2 \1"),
        (r"^(\d+) ([a-z]+s) and 1/2$", r"\1 1/2 \2"),
        (r"(?:(?<=\d) |^)point (?=\d+$)", "."),
        (r"(?<=/\d) (?:of )?an? (?=[a-z])", " "),
        (r"\b(?:plus or minus|positive or negative) ?", "±"),
        (r"^(\d[\d.]*)(.{0,16}?) below (?:0|freezing)$", r"-\1\2"),
        (r"^负(?=\d)", "-"),
        (r"^(?:the )?origin$", "(0, 0)"),
        (r" above (?:0|freezing)$", ""),
        (r"^(\d+)% of (?=\d)", r"\1/100 * "),
        (r"(?<=\d/\d) of (?=\d)", " * "),
        (r"\b(?:negative|minus|menos|moins|meno|минус) ?(?=[\d√π$£€]|[a-z]\b)", "-"),
        (r"\bpositive (?=\d)", ""),
        (r"(?<=\d) (?:out of|over) (?=\d+$)|(?<=^1) in (?=\d+$)", "/"),
        (r"\bplus\b(?= \S)", "+"),
        (r"\b(?:times|multiplied by) (?=[\d(])", "* "),
        (r"\bdivided by\b", "÷"),
        (r"(\d|\)|(?<![a-z])[a-z]) squared\b(?! [a-z]{2})", r"\1^2"),
        (r"(\d|\)|(?<![a-z])[a-z]) cubed\b", r"\1^3"),
        (r" to the power(?: of)? ", "^"),
        (r"(?:the )?(?<![a-z])(?<!cube )(?:square )?root(?: of)? ?(?=[\d(])", "√"),
        (r"\b(?:is )?(?:greater|more|bigger|larger) than or equal to\b", "≥"),
        (r"\b(?:is )?(?:less|smaller) than or equal to\b", "≤"),
        (r"(?<=\b[a-z] )(?:is )?(?:greater|more|bigger|larger) than\b", ">"),
        (r"(?<=\b[a-z] )(?:is )?(?:less|smaller) than\b", "<"),
        (r"(?<=\b[a-z] )(?:is )?(?:at least|no less than)\b", "≥"),
        (r"(?<=\b[a-z] )(?:is )?(?:at most|no more than)\b", "≤"),
        (r"\binf(?:inity)?\b|\boo\b", "∞"),
        (r"\.(\d) (?:recurring|repeating)", r".(\1)"),
        (r"(\.\d*?)(\d+?)\2+ ?(?:\.{3}|recurring|repeating)", r"\1(\2)"),
        (r"(?<=\d)\.{3}$", ""),
    )
]
_GROUPED = re.compile(
    r"(?<![\d.,])(?:[1-9]\d{0,2}(?P<mark>[, ']|\.(?=\d{3}[.,]\d))\d{3}(?:(?P=mark)\d{3})*"
    r"|[1-9]\d?(?:,\d\d)+,\d{3})(?![\d/]|(?P=mark)\d)"
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(\d+),(\d+)(?![.,]?\d)")


def in_digits(text: str) -> str:
    if re.search(r"[^\W\d_]{2}|[^\0-\u2e7f]", text):
        text = _foreign_number(text) or _english_numbers(text)
    for pattern, replacement in _OPERATIONS:
        text = pattern.sub(replacement, text)
    return text


def without_grouping(text: str) -> str:
    """1,200 and 1 200 become 1200."""
    return _GROUPED.sub(lambda number: re.sub(r"\D", "", number[0]), text)


def with_decimal_points(text: str) -> str:
    return _DECIMAL_COMMA.sub(r"\1.\2", without_grouping(text))


def _english_numbers(text: str) -> str:
    text = re.sub(rf"(?i)\ba (?=(?:{_SCALE})\b)", "one ", text)
    text = re.sub(r"(?i)\b(\d) hundred and (\d\d)\b", r"\1\2", text)
    text = re.sub(rf"(?i)(?<![\d.,/])(\d+(?:\.\d+)?) ?({_SCALE})s?\b", _scaled, text)
    text = re.sub(r"(?i)^half\b", "a half", text)
    text = re.sub(rf"(?i)\b(\w+)[- ]({_DENOMINATOR})(s?)\b", _fraction, text)
    # "Per second" and "the last one" hold no number. In the plural, the library leaves them alone.
    text = alpha2digit(re.sub(_NO_NUMBER, r"\g<0>s", text), "en", 0).replace(" ⁄", "/")
    return re.sub(r"(?<![\d/])(\d+) dozen\b", lambda found: str(12 * int(found[1])), text)


def _scaled(found: re.Match[str]) -> str:
    return f"{(Decimal(found[1]) * _SCALES[found[2].lower()]).normalize():f}"


def _fraction(found: re.Match[str]) -> str:
    """As "two fifths" is, and "twenty fifth" is not."""
    count, name = found[1].lower(), found[2].lower()
    ordinal = re.fullmatch(r"(\d+)(?:rd|th)", alpha2digit(name, "en", 0))
    denominator = _DENOMINATORS.get(name) or (ordinal and ordinal[1])
    count = "one" if count in ("a", "an") else count
    counted = alpha2digit(count, "en", 0)
    if denominator and counted.isdigit() and (found[3] or counted == "1" or name == "quarter"):
        return f"{count} ⁄{denominator}"
    return found[0]


def _foreign_number(text: str) -> str | None:
    """Only if that is all the text holds, since "once" and "elf" are English words too."""
    if re.fullmatch(CHINESE_NUMBER, text):
        with suppress(ValueError):
            return str(cn2an.cn2an(text, "smart"))
    if re.fullmatch(r"[^\W\d_]{3,}(?:[- ][^\W\d_]+){0,6}", text) and not is_english(text):
        for language in _OTHER_LANGUAGES:
            with suppress(ValueError):
                return str(text2num(text.lower(), language))
    return None
