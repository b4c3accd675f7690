"""Turns a row's cells into fields. A cell that may not say what was typed is a fault."""

import re
from pathlib import Path

from lookaway.problems.columns import LETTERS, NAME_COLUMNS, WORK_COLUMNS, as_text
from lookaway.problems.image_sources import ImageSource
from lookaway.problems.rows import TableRow
from lookaway.problems.sheets.cells import BLANK, Cell
from lookaway.problems.sheets.numbers import unrounded

_ANSWERS = {"key", "accept", "answer", *WORK_COLUMNS}
# A CSV file that a spreadsheet wrote has these as text.
_ERROR = re.compile(
    r"#(REF!|DIV/0!|N/A|NAME\?|NULL!|NUM!|VALUE!|SPILL!|CALC!|ERROR!|FIELD!|BLOCKED!|CONNECT!"
    r"|BUSY!|UNKNOWN!|GETTING_DATA|BEZUG!|WERT!|ZAHL!|NV|#{3,})|Err:\d{3}"
)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SHORT_DATE = re.compile(rf"\d\d?-{_MONTH}|{_MONTH}-\d\d")
_MEANT_DATE = re.compile(r"[1-9]\d?/[1-9]\d?|(?=.*[^\W\d]{3})(?=.*\b\d\d?(?!\d)).*\d{4}.*")
"""A fraction that still shows as it was typed, or a date in words with its day and year."""
_ASKS_DATE = re.compile(r"(?i)\b(date|when|birthday|calendar|(what|which) (day|month))\b")
_ASKS_RATIO = re.compile(r"(?is)(?!.*\b(time|clock|when|how long)\b).*\bratios?\b")
_ASKS_ROUNDING = re.compile(
    r"(?i)\b(round(ed|ing)?|nearest|decimal places?|significant)\b|\d ?(d\.?p|s\.?f)\b"
)
_AS_TEXT = "format the column as text, and type it again"


def fill_row(row: TableRow, cells: list[tuple[str, Cell]], question: str) -> None:
    """`cells` are by the names of their columns. `question` is for a row that has none."""
    named = dict(cells)
    question = named.get("question", BLANK).text or question
    for name, cell in cells:
        text = as_text(cell.text)
        if cell.struck:
            row.notes["Struck-through text was left out"] = ""
        if name not in ("id", *NAME_COLUMNS):
            row.fault = row.fault or _fault(name, cell, text, question)
        if cell.kind == "time" and name in _ANSWERS and _ASKS_RATIO.match(question):
            text = _as_ratio(row, text)
        if name == "accept":
            row.fields.setdefault(name, []).append(text)
        else:
            row.fields[name] = text
    _settle_rounding(row, named, question)


def add_drawings(row: TableRow, name: str | None, drawings: tuple[Path | None, ...]) -> None:
    """`name` is that of the column that they lie in."""
    for path in drawings:
        if not path:
            row.fault = row.fault or (
                "a drawing on it cannot be read; paste it as an image, and save the file as xlsx"
            )
        elif name in ("key", "accept"):
            row.fault = row.fault or "an image lies on its key; type the key, or move the image"
        else:
            shows = "work_image" if name in (*WORK_COLUMNS, "work_image") else "image"
            source = ImageSource(f"the image in {row.place}", path)
            row.pasted.setdefault("answer" if name == "answer" else shows, []).append(source)


def _fault(name: str, cell: Cell, text: str, question: str) -> str | None:
    name = {"response": "work", "accept": "key"}.get(name, name)
    name = f"choice {name}" if name in LETTERS else name
    if cell.fault:
        return f"its {name} {cell.fault}"
    if _ERROR.fullmatch(text):
        return f"its {name} shows the error {text:.20}; correct the formula, or type the value"
    is_date = _SHORT_DATE.fullmatch(text) or (
        cell.kind == "date" and not _MEANT_DATE.fullmatch(text)
    )
    if is_date and not _ASKS_DATE.search(question):
        return f"the spreadsheet turned its {name} into a date, {text}; {_AS_TEXT}"
    return None


def _as_ratio(row: TableRow, time: str) -> str:
    """A spreadsheet takes 2:3 for three minutes past two, and shows 2:03 or 2:03:00."""
    if not re.fullmatch(r"\d+:\d\d(:\d\d)?", time):
        row.fault = row.fault or f"the spreadsheet turned a ratio into {time}; {_AS_TEXT}"
        return time
    terms = [str(int(term)) for term in time.split(":")]
    ratio = ":".join(terms[:2] if terms[2:] == ["0"] else terms)
    row.notes["A time was read as the ratio that the question asks for"] = f"{time} as {ratio}"
    return ratio


def _settle_rounding(row: TableRow, named: dict[str, Cell], question: str) -> None:
    fields = row.fields
    key = "key" if "key" in named else "answer"
    if full := unrounded(named.get("tolerance", BLANK)):
        fields["tolerance"] = full.text
    if any(fields.get(name) for name in ("choices", "A")):
        return  # The key is then one of the choices, as they are shown.
    is_meant = fields.get("precision") or _ASKS_ROUNDING.search(question)
    for name in (key, *sorted(_ANSWERS - {key, "accept"})):
        if not (full := unrounded(named.get(name, BLANK))) or (name == key and is_meant):
            continue
        both = f"shows {fields[name]} but holds {full.text}"
        if name != key and full.text in (fields.get(key), *fields.get("accept", ())):
            fields[name] = full.text  # The student typed the key itself.
        elif not full.is_near:
            said = "key" if name == "key" else "answer"
            row.fault = row.fault or f"its {said} {both}; type the one that is meant"
        elif name == key:
            fields.setdefault("accept", []).append(full.text)
            row.notes["A key is shown rounded, so its full value is accepted too"] = f"it {both}"
        else:
            row.notes["An answer is shown rounded, and was read as shown"] = f"it {both}"
