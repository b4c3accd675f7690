"""The names that a table's columns go by, in classrooms and in the public benchmarks."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lookaway.core.errors import LookawayError

_SPELLINGS = {
    "id": "id itemid problemid pid index sampleindex",
    "student": "student studentname name pupil",
    "task": "task",
    "question": "question problem prompt",
    "image": "image images imagepath imagefile photo picture file filename",
    "hint": "hint",
    "choices": "choices options option",
    "key": "key answerkey correctanswer rightanswer expectedanswer",
    "answer": "answer",
    "unit": "unit",
    "precision": "precision",
    "work": "work working studentwork studentswork studentanswer studentsanswer",
    "work_image": "workimage workimages workphoto studentimage studentphoto",
}
_COLUMNS = {spelling: name for name, text in _SPELLINGS.items() for spelling in text.split()}
_COLUMNS |= {prefix + c: c.upper() for c in "abcdefgh" for prefix in ("", "option", "choice")}
PROBLEM_COLUMNS = {"question", "image", "work_image"}


@dataclass(frozen=True)
class TableRow:
    place: str
    """As a person would look for it: `row 7`."""
    fields: dict[str, Any]
    fault: str | None = None


def field_name(cell: object) -> str | None:
    return _COLUMNS.get(_plain(cell))


def field_names(header: Sequence[object], file: str) -> list[str | None]:
    plain, unused = list(map(_plain, header)), set()
    if "knowledgeconcept" in plain:  # In WeMath, `key` is the kind of step.
        unused.add("key")
    if "index" in plain and "image" in plain:  # VLMEvalKit's `image_path` is where it would save.
        unused.add("imagepath")
    if "index" not in plain:  # Elsewhere a hint may be meant for the student.
        unused.add("hint")
    names = [None if name in unused else _COLUMNS.get(name) for name in plain]
    for name in filter(None, names):
        if names.count(name) > 1 and name not in ("id", "student"):
            raise LookawayError(f"{file} has two columns for the {name}; rename or remove one")
    return names


def as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # As the spreadsheet shows it: 3, and 0.3 for 0.1 + 0.2.
    if isinstance(cell, datetime.time):
        return f"{cell.hour}:{cell.minute:02}"
    return str(cell).strip().replace("\r\n", "\n").replace("\xa0", " ")


def _plain(cell: object) -> str:
    return re.sub(r"\(.*?\)|[\W_]", "", str(cell)[:200].lower())
