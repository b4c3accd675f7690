"""Turns a table's rows into problems."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lookaway.core.errors import LookawayError
from lookaway.images.data_urls import is_data_url
from lookaway.problems.choices import parsed_list
from lookaway.problems.columns import NAME_COLUMNS, as_text
from lookaway.problems.fields import problem_fields
from lookaway.problems.image_sources import INLINE, Finder, ImageSource
from lookaway.problems.keys import answer_is
from lookaway.problems.rows import TableRow, some_of


@dataclass
class Entry:
    """One problem."""

    id: str
    place: str
    fields: dict[str, Any] = field(default_factory=dict)
    """The API's, but for the images."""
    image: list[ImageSource] = field(default_factory=list)
    work_image: list[ImageSource] = field(default_factory=list)
    student: str = ""
    fault: str | None = None
    typed: str | None = None
    """The student's work, even if the task does not read it."""
    notes: dict[str, str] = field(default_factory=dict)
    """As a table's row has them."""


def read_entries(
    rows: Iterable[TableRow], defaults: dict[str, Any], finder: Finder, limit: int | None
) -> list[Entry]:
    """In VLMEvalKit's files, a short image cell is the index of the row that holds the image."""
    entries: list[Entry] = []
    holders: dict[str, list[ImageSource]] = {}
    borrowers: dict[str, list[tuple[Entry, str | None]]] = {}
    for row in rows:
        cell = row.fields.get("image")
        entry = _entry(row, defaults, finder)
        if entry.image and entry.image[0].name.startswith(INLINE):
            holders[entry.id] = entry.image
        if not limit or len(entries) < limit:
            entries.append(entry)
            if isinstance(cell, str) and 0 < len(cell) <= 64 and not entry.image:
                borrowers.setdefault(cell, []).append((entry, row.fault))
        for index in (entry.id, str(cell)[:65]):
            for borrower, own_fault in borrowers.pop(index, ()) if index in holders else ():
                borrower.image, borrower.fault = holders[index], own_fault
        if len(entries) == limit and not any(map(str.isdecimal, borrowers)):
            break
    return entries


def settle_task(entry: Entry, defaults: dict[str, Any]) -> None:
    fields = entry.fields = defaults | entry.fields
    task = fields.setdefault("task", "check" if "work" in fields or entry.work_image else "solve")
    if task != "check":
        if fields.pop("work", None) or entry.work_image:
            entry.notes[f"The student's work was not marked, since the task is {task}"] = ""
        entry.work_image = []
    elif "work" not in fields and not entry.work_image:
        entry.image, entry.work_image = [], entry.image  # The photo has problem and work together.


def _entry(row: TableRow, defaults: dict[str, Any], finder: Finder) -> Entry:
    columns = row.fields
    if row.layout.image and ("image" in columns) == ("{image}" in row.layout.image):
        columns["image"] = row.layout.image.format_map({"id": ""} | columns)
    entry = Entry(columns.pop("id", "") or row.place, row.place, notes=row.notes)
    if columns.keys() & NAME_COLUMNS:
        columns["student"] = entry.student = _full_name(columns)
    answer = answer_is(columns, defaults) if "answer" in columns else None
    if pasted := row.pasted.pop("answer", None):
        row.pasted.setdefault("image" if answer == "key" else "work_image", []).extend(pasted)
    if answer == "response":
        columns[answer] = columns.pop("answer")
    if parts := [columns.pop(name) for name in ("work", "response") if name in columns]:
        lines = (line for part in parts for line in (part if isinstance(part, list) else [part]))
        entry.typed = "\n".join(as_text(line) for line in lines if line not in ("", None))

    try:
        entry.fields = problem_fields(row, defaults.get("key"))
    except LookawayError as error:
        entry.fields = {name: columns[name] for name in ("question", "task") if columns.get(name)}
        row.fault = row.fault or str(error)
    entry.fault = row.fault
    try:
        entry.image = _images(row, "image", finder)
        entry.work_image = _images(row, "work_image", finder)
    except LookawayError as error:
        entry.fault = entry.fault or str(error)
    if entry.typed or (entry.typed == "" and not entry.work_image):  # A blank is marked too.
        entry.fields["work"] = entry.typed

    given = defaults | entry.fields
    has_no_work = entry.typed is None and not entry.work_image and "task" not in given
    if has_no_work and entry.student and "key" in given and row.unused:
        # Or the model's own answer would be graded, and pass for this student's.
        entry.fault = entry.fault or (
            f"it names a student, but none of their work (not used: {some_of(row.unused)}); "
            "rename that column to `work`, or choose the task"
        )
    return entry


def _full_name(columns: dict[str, Any]) -> str:
    """`Name` may be the whole name, or the part that the other columns lack."""
    parts = {name: columns.pop(name, "") for name in NAME_COLUMNS}
    if parts["first_name"] and parts["last_name"]:
        whole = parts.pop("student")
        if whole and parts["last_name"] not in whole:
            parts["student"] = f"({whole})"
    elif len(parts["student"].split()) > 1 and all(p in parts["student"] for p in parts.values()):
        return parts["student"]
    return " ".join(filter(None, parts.values()))


def _images(row: TableRow, column: str, finder: Finder) -> list[ImageSource]:
    cell, pasted = row.fields.get(column) or [], row.pasted.get(column, [])
    if isinstance(cell, str):
        if is_data_url(cell):
            return finder.find(cell) + pasted
        with suppress(LookawayError):  # A single name may have a comma.
            return finder.find(cell) + pasted
    names = parsed_list(cell)
    if names is None:
        names = re.split(r"[|;,\n]", str(cell))
    names = [text for name in names if name is not None and (text := as_text(name))]
    return [source for name in names for source in finder.find(name)] + pasted
