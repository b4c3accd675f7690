"""Reads times of day and dates."""

import re
from contextlib import suppress
from datetime import datetime

from dateutil import parser

from lookaway.grading.values.kinds import Date, Guide, Ratio, Time

_HALVES = [
    (r"a\.? ?m\.?|in the morning", "am"),
    (r"p\.? ?m\.?|in the (?:afternoon|evening)", "pm"),
]
_SPOKEN = re.compile(r"(?:(1/2|1/4|quarter|\d+)(?: min(?:ute)?s?)?) (past|after|to) (\d\d?)\b(.*)")
_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)? ?(am|pm)?")
_MONTH = r"(?i)(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_NUMERIC_DATE = r"\d\d?([./-])\d\d?\1\d{4}|\d{4}([/-])\d\d?\2\d\d?"


def read_time(text: str, guide: Guide) -> Time | None:
    is_expected = isinstance(guide.expected, Time)
    text = re.sub(r"^(?:12 )?(?:noon|midday)$", "12 pm", text.lower())
    text = re.sub(r"^(?:12 )?midnight$", "12 am", text)
    for spelling, half in _HALVES:
        text = re.sub(rf"(?<![a-z])(?:{spelling})$", half, text)
    text, on_the_hour = re.subn(r" ?o'? ?clock", ":00", text)
    if (spoken := _SPOKEN.fullmatch(text)) and (is_expected or not spoken[1].isdigit()):
        minutes = {"1/2": 30, "1/4": 15, "quarter": 15}.get(spoken[1]) or int(spoken[1])
        hour = int(spoken[3])
        if spoken[2] == "to":
            if hour == 12 and spoken[4]:  # The half of the day changes in between.
                return None
            hour, minutes = hour - 1 or 12, 60 - minutes
        text = f"{hour}:{minutes:02}{spoken[4]}"
    elif is_expected or text.endswith(("am", "pm")):
        text = re.sub(r"^(\d\d?)[.h ]?(\d\d)(?!\d)(?: ?(?:h|hrs|hours|uhr)$)?", r"\1:\2", text)
        text = re.sub(r"(?<=:\d\d) ?(?:h|hrs|uhr)$", "", text)
    elif not on_the_hour and (isinstance(guide.expected, Ratio) or "ratio" in guide.words):
        return None
    if not (clock := _CLOCK.fullmatch(text)) or not (clock[2] or clock[4]):
        return None
    with suppress(ValueError):
        time = parser.parse(text)
        knows_half = bool(clock[4]) or clock[1].startswith("0") or time.hour > 12
        return Time(time.hour, time.minute, time.second, knows_half)
    return None


def read_date(text: str, guide: Guide) -> Date | None:
    is_expected = isinstance(guide.expected, Date) and re.fullmatch(r"\d+([./-]\d+){1,2}", text)
    names_month = re.search(_MONTH, text) and re.search(r"\d", text) and ":" not in text
    if not (is_expected or names_month or re.fullmatch(_NUMERIC_DATE, text)):
        return None
    text = re.sub(r"(?i)\bthe ", "", text)
    orders = (False,) if re.match(r"\d{4}", text) else (False, True)
    weekday = re.search(r"\b(?:mon|tue|wed|thu|fri|sat|sun)", text.lower())
    try:
        readings = tuple(_stated_fields(text, day_first) for day_first in orders)
        return Date(readings, weekday[0] if weekday else None)
    except (ValueError, OverflowError):
        return None


def _stated_fields(text: str, day_first: bool) -> tuple[int | None, int | None, int | None]:
    """dateutil fills in what is missing. What two different defaults agree on was in the text."""
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first).timetuple()[:3]
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 20))
    )
    year, month, day = (a if a == b else None for a, b in zip(first, second, strict=True))
    return year, month, day
