"""A stored number as its format shows it, and what that display has rounded away."""

import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Literal, NamedTuple

from xlfmt import format_value

from lookaway.problems.sheets.cells import Cell

LOCAL_DATE_FORMATS = {14: "yyyy-mm-dd", 22: "yyyy-mm-dd h:mm"}
"""These built-in formats follow the viewer's country, so we take an order that all can read."""
_LITERAL = r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]'
_SHOWN = re.compile(
    r"(?:(?P<whole>\d+) )?(?P<above>\d+) ?/ ?(?P<below>[1-9]\d*)"
    r"|[.,]?\d+(?:[.,]\d+|[ ']\d{3})*(?:E[-+]?\d{1,3})?"
)
_UNKNOWN_FORMAT = "has a number format that cannot be read; format it as text, and type it again"


class Unrounded(NamedTuple):
    text: str
    """The cell with all its digits."""
    is_near: bool
    """Whether the display can pass for the same answer."""


def in_full(number: float) -> str:
    """With a spreadsheet's 15 digits, so 0.1 + 0.2 is 0.3."""
    text = f"{number:.15g}"
    return f"{Decimal(text):f}" if 1e-10 < abs(number) < 1 else text


def number_cell(number: float, code: str | None, date1904: bool) -> Cell:
    if code is None:
        return Cell(fault=_UNKNOWN_FORMAT)
    if code.lower() in ("general", "@", ""):
        return Cell(in_full(number))
    code, kind = _understood(code)
    try:
        return shown_cell(format_value(Decimal(f"{number:.15g}"), code, date1904), number, kind)
    except (ValueError, ArithmeticError, LookupError):
        return Cell(fault=_UNKNOWN_FORMAT)


def shown_cell(text: str, number: float, kind: Literal["date", "time"] | None) -> Cell:
    text = " ".join(text.split())
    if not kind and not re.search(r"\w", text):  # A dash for zero, or a format that hides it.
        return Cell(in_full(number))
    if not kind and number < 0 and re.search(r"\d", text) and not re.search("[-\u2212]", text):
        text = "-" + re.sub(r"[()]", "", text)  # Accounts show the sign by brackets or in red.
    return Cell(text, number=number, kind=kind)


def unrounded(cell: Cell) -> Unrounded | None:
    """None if the display has rounded nothing away."""
    if not cell.number or cell.kind or not (found := _SHOWN.search(cell.text)):
        return None
    stored = abs(cell.number) * (100 if "%" in cell.text else 1)
    if found["below"]:
        shown = int(found["whole"] or 0) + int(found["above"]) / int(found["below"])
        # 0.3 shows as 2/7, which nobody takes for a rounding of it.
        step, near = 1.0, 0.001
    else:
        decimal = min(_readings(found[0]), key=lambda each: abs(float(each) - stored))
        shown, step, near = float(decimal), 10.0 ** int(decimal.as_tuple().exponent), 0.05
    gap = abs(shown - stored)
    # A gap of more than a step is no rounding: the format adds digits, or counts in thousands.
    if gap <= 1e-13 * stored or gap > step:
        return None
    text = cell.text[: found.start()] + in_full(stored) + cell.text[found.end() :]
    return Unrounded(text, gap <= near * stored)


def _readings(digits: str) -> list[Decimal]:
    """An ods file stores the display, with a decimal point or a decimal comma."""
    readings = []
    for point, groups in ((".", "[, ']"), (",", "[. ']")):
        with suppress(InvalidOperation):
            readings.append(Decimal(re.sub(groups, "", digits).replace(point, ".")))
    return readings or [Decimal(0)]


@lru_cache(maxsize=1024)
def _understood(code: str) -> tuple[str, Literal["date", "time"] | None]:
    """Excel quotes a format's own text when it saves. Other programs leave that to the reader."""

    def quoted(text: str) -> str:
        return re.sub(f"(?i){_LITERAL}|general|e[-+]|({text})", _in_quotes, code)

    signs = re.sub(rf"{_LITERAL}|s\.0+|general", "", code.lower())
    if re.search("[0#?]", signs) or not re.search("[dmyhs]", signs):
        return quoted(r"[^\W\d_]+"), None
    return quoted(r"\.(?!0)"), "date" if re.search("[dy]|mmm", signs) else "time"


def _in_quotes(found: re.Match[str]) -> str:
    return f'"{found[1]}"' if found[1] else found[0]
