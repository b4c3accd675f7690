"""The API's fields that say what a row asks, and how its answer is graded."""

import re
import unicodedata
from string import ascii_uppercase
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lookaway.core.errors import LookawayError
from lookaway.problems.choices import inline_choices, read_choices
from lookaway.problems.columns import LETTERS
from lookaway.problems.keys import accepted_keys, listed_answer, naming_its_choice
from lookaway.problems.rows import TableRow

_IMAGE_MARKER = re.compile(r"<image ?\d+>")
"""MathVision joins a problem's figures into one image, and marks where each stood."""
_SCHOOL_TERMS = {
    "form": ("class", re.compile(r"(?i:year|form|class|grade)\b.*|\d.*|[A-Z]\d.*|[A-E]")),
    "unit": ("chapter", re.compile(r"(?i:unit|chapter|lesson) ?\d.*|[\d.]+")),
}
_YES_OR_NO = TypeAdapter(bool)


def problem_fields(row: TableRow, default_key: str | None) -> dict[str, Any]:
    given = {
        name: value
        for name, value in row.fields.items()
        if value not in ("", []) and name not in ("student", "image", "work_image")
    }
    if "answer" in given:
        given["key"] = listed_answer(given.pop("answer"), row.layout)
    keys = accepted_keys(given.pop("key", default_key), given.pop("accept", []))
    choices = _choices(given)
    hint = given.pop("hint", None)
    if "question" in given:
        question = _IMAGE_MARKER.sub("", given["question"]).strip()
        if not choices:
            is_lettered = row.layout.inline_choices and set(keys) & set(LETTERS)
            question, choices = inline_choices(question, needs_heading=not is_lettered)
        given["question"] = "\n".join(filter(None, (hint, question)))
    if choices:
        given["choices"] = choices
    if keys := [naming_its_choice(key, choices, row.layout) for key in keys]:
        given["key"] = keys if len(keys) > 1 else keys[0]
    _settle_options(given, row)
    return given


def _choices(given: dict[str, Any]) -> list[str]:
    lettered = [given.pop(letter, "") for letter in LETTERS]
    if not (cell := given.pop("choices", None) or (any(lettered) and lettered)):
        return []
    choices = read_choices(cell)
    # The image shows such a choice under its letter.
    return [
        _IMAGE_MARKER.sub("", choice).strip() or letter
        for choice, letter in zip(choices, ascii_uppercase, strict=False)
    ] + choices[len(ascii_uppercase) :]


def _settle_options(given: dict[str, Any], row: TableRow) -> None:
    for name, (meaning, pattern) in _SCHOOL_TERMS.items():
        if pattern.fullmatch(given.get(name, "")):
            row.notes[f"The `{name}` names a {meaning}, and was not used"] = given.pop(name)
    if "task" in given:
        given["task"] = given["task"].lower()
    if "tolerance" in given:
        tolerance = re.sub(r"^\+/?- ?", "", unicodedata.normalize("NFKC", given["tolerance"]))
        given["tolerance"] = re.sub(r"(?<=^0),|,(?!\d{3})", ".", tolerance)
    if "ordered" in given:
        try:
            given["ordered"] = _YES_OR_NO.validate_python(given["ordered"].lower())
        except ValidationError:
            raise LookawayError("its `ordered` is neither yes nor no; write one of them") from None
