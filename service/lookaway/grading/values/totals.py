"""Reads an amount that is given in several units, such as 1 h 30 min or 5'3"."""

import re

from lookaway.grading.values.formulas import read_formula
from lookaway.grading.values.kinds import Amount
from lookaway.grading.values.units import Unit, convert, is_money, is_named, read_unit

_PIECE = re.compile(r"(\d+(?:\.\d+)?) ?([^\W\d_]+|[°'\"$£€])?(?:,? and |, | |$|(?=\d))")
_IN_FULL = (
    (r"(\d+) ?(h|hrs?|hours?) ?(\d\d?) ?m?", r"\1 \2 \3 min"),
    (r"(\d+) ?('|ft|foot|feet) ?(\d\d?)", r"\1 \2 \3 in"),
    (r"(\d+) ?(m|metres?|meters?) ?(\d\d)", r"\1 \2 \3 cm"),
    (r"(\d+) (euros?|dollars?) (\d\d)", r"\1 \2 \3 cents"),
    (r"([$£€])(\d+) ((?:and )?\d+ ?(?:p|c|cents|pence))", r"\2\1 \3"),
)


def read_total(text: str, like: Unit) -> Amount | None:
    """In the last of its units."""
    pounds = [(r"(\d+) pounds? (\d\d)", r"\1£ \2p")] if is_money(like) else []
    for short, full in (*_IN_FULL, *pounds):
        text = re.sub(f"^{short}$", full, text)
    pieces = list(_PIECE.finditer(text))
    if len(pieces) < 2 or "".join(piece[0] for piece in pieces) != text:
        return None
    total, last = 0, None
    for piece in pieces:
        unit, rest = read_unit(piece[2] or "", like or last)
        number = read_formula(piece[1], frozenset())
        if unit is None or rest or not number or is_named(unit, "percent"):
            return None
        if last is not None:
            step = convert(1, last, unit)
            if step is None or step <= 1:
                return None
            total *= step
        total, last = total + number.value, unit
    formula = read_formula(str(total), frozenset())
    return Amount(formula, last, has_several_units=True) if formula else None
