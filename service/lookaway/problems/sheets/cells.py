"""A cell as it is shown, and how raised, lowered and struck text is written."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

NOT_CALCULATED = "is a formula with no stored value; open the file in a spreadsheet and save it"
_LEVEL = "0123456789+-\N{MINUS SIGN}=()n"
_SCRIPTS = {
    "superscript": ("^", dict(zip(_LEVEL, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ", strict=True))),
    "subscript": ("_", dict(zip(_LEVEL, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎ₙ", strict=True))),
}


class Cell(NamedTuple):
    text: str = ""
    fault: str | None = None
    """Why it cannot be read, as the end of a sentence about the cell."""
    number: float | None = None
    """The stored value, where a number format stands between it and `text`."""
    kind: Literal["date", "time"] | None = None
    struck: bool = False
    """Whether struck-through text was left out."""
    drawings: tuple[Path | None, ...] = ()
    """The images on it. None stands for a chart, a shape or the like, which cannot be read."""
    span: int = 1
    """How many columns it is merged over."""


BLANK = Cell()


class Font(NamedTuple):
    position: str = "baseline"
    """Or `superscript`, or `subscript`."""
    struck: bool = False


def text_cell(runs: Iterable[tuple[str, Font]]) -> Cell:
    written = [(text, font) for text, font in runs if text]
    kept = [run for run in written if not run[1].struck]
    whole = ""
    for position, group in groupby(kept, lambda run: run[1].position):
        text = "".join(text for text, _ in group)
        if position in _SCRIPTS and (core := text.strip()):
            text = text.replace(core, _script(core, position, whole))
        whole += text
    return Cell(whole, struck=any(font.struck and text.strip() for text, font in written))


def in_font(cell: Cell, font: Font) -> Cell:
    return cell if font == Font() or cell.fault else text_cell([(cell.text, font)])


def _script(text: str, position: str, before: str) -> str:
    sign, characters = _SCRIPTS[position]
    if position == "superscript" and before[-1:].isdigit():
        if text in ("st", "nd", "rd", "th"):
            return text
        if text == "o":  # How people type a degree sign.
            return "°"
    if re.fullmatch("[°º™®*'\N{PRIME}²³¹⁰-⁹₀-₉]+", text):
        return text
    if set(text) <= characters.keys():
        return "".join(characters[character] for character in text)
    return f"{sign}({text})"
