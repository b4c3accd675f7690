"""Reads problems from a folder, a zip, a PDF, a photo or a table."""

import ast
import json
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import OUTPUTS, STATE_FOLDER
from lookaway.images.data_urls import is_data_url
from lookaway.problems import image_sources, tables
from lookaway.problems.columns import TableRow
from lookaway.problems.image_sources import INLINE, Finder, ImageSource, sources_in

MAX_ZIP_GIB = 16
MAX_ZIP_FILES = 200_000
_PAGE_SUFFIXES = (*image_sources.SUFFIXES, ".pdf")
_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$", re.IGNORECASE)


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


@dataclass
class ProblemSet:
    entries: list[Entry]
    left_out: list[str] = field(default_factory=list)
    """Files that hold no problems."""


def read_problems(
    path: Path,
    defaults: dict[str, Any],
    scratch: Path,
    *,
    confined: bool = False,
    skip: Path | None = None,
    limit: int | None = None,
) -> ProblemSet:
    """Zips and inline images go to `scratch`. A `confined` table names no file outside `path`."""
    try:
        inside = path if confined else None
        problems = _read(path, defaults, scratch, inside, skip and skip.resolve(), limit)
        del problems.entries[limit or len(problems.entries) :]
    except OSError as error:
        raise LookawayError(f"cannot read {error.filename or path}: {error.strerror}") from None
    if not problems.entries:
        raise LookawayError(f"{path.name} has no photos, PDF or table; give a folder that has some")
    uses = Counter(entry.id for entry in problems.entries)
    for entry in problems.entries:
        if uses[entry.id] > 1:  # As when each student has a row for problem 1.
            entry.id = f"{entry.id} ({entry.place})"
        _settle_task(entry, defaults)
        if not (entry.fault or entry.fields.get("question") or entry.image or entry.work_image):
            entry.fault = "it has no question and no image; fill one in, or remove the row"
    return problems


def _read(
    path: Path,
    defaults: dict[str, Any],
    scratch: Path,
    inside: Path | None,
    skip: Path | None,
    limit: int | None,
) -> ProblemSet:
    if path.is_dir():
        root, files = path, _files_in(path, skip)
    else:
        path.stat()
        root, files = path.parent, [path]
    if len(files) == 1 and files[0].suffix.lower() == ".zip":
        root = inside = _unpacked(files[0], scratch)
        files = _files_in(root, None)
    names = {file: str(file.relative_to(root)) for file in files}

    suffixes = (*tables.SUFFIXES, *[tables.DOCUMENT_SUFFIX] * (files == [path]))
    if found := [file for file in files if file.suffix.lower() in suffixes]:
        if len(found) > 1:
            listed = ", ".join(names[file] for file in found[:5])
            raise LookawayError(f"there are several tables ({listed}); give one, or keep only one")
        finder = Finder(found[0].parent, inside, scratch)
        entries = _entries(tables.read_rows(found[0]), defaults, finder, limit)
        used = {s.location for entry in entries for s in entry.image + entry.work_image}
        return ProblemSet(entries, [names[f] for f in files if f not in used and f != found[0]])

    problems = ProblemSet([])
    for file, name in names.items():
        if file.suffix.lower() not in _PAGE_SUFFIXES and (file.suffix or path.is_dir()):
            problems.left_out.append(name)
            continue
        try:
            problems.entries += [Entry(s.name, s.name, image=[s]) for s in sources_in(file, name)]
        except LookawayError as error:
            problems.entries.append(Entry(name, name, fault=str(error)))
    return problems


def _files_in(folder: Path, skip: Path | None) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        # An earlier run's results may lie among the photos.
        is_output = here.resolve() == skip or (here / STATE_FOLDER).is_dir()
        folders[:] = [name for name in folders if not _CLUTTER.match(name)]
        files += [
            here / n for n in names if not (_CLUTTER.match(n) or (is_output and n in OUTPUTS))
        ]
    return natsorted(files, alg=ns.PATH | ns.IGNORECASE)


def _unpacked(path: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_ZIP_GIB << 30 or len(members) > MAX_ZIP_FILES:
                raise LookawayError(
                    f"{path.name} holds over {MAX_ZIP_GIB} GiB or {MAX_ZIP_FILES:,} files; "
                    "unpack it, and give the folder"
                )
            for member in members:
                member.filename = member.filename.replace("\\", "/")
            archive.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise LookawayError(f"{path.name} is damaged or has a password; unpack it first") from None
    return folder


def _settle_answer(columns: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Benchmarks call the key `answer`. Beside a key, it is the student's."""
    if (answer := columns.pop("answer", None)) is None:
        return
    has_work = "work" in columns or "work_image" in columns
    if "key" in columns or "key" in defaults:
        columns["work"] = "\n".join(str(part) for part in (columns.get("work"), answer) if part)
    elif not has_work and ("student" in columns or defaults.get("task") == "check"):
        raise LookawayError(
            "the `answer` column may hold keys or students' work; rename it to `key` or `work`"
        )
    else:
        columns["key"] = answer


def _entries(
    rows: Iterable[TableRow], defaults: dict[str, Any], finder: Finder, limit: int | None
) -> list[Entry]:
    """In VLMEvalKit's files, a short image cell is the index of the row that holds the image."""
    entries: list[Entry] = []
    holders: dict[str, list[ImageSource]] = {}
    borrowers: dict[str, list[Entry]] = {}
    for row in rows:
        entry, cell = _entry(row, defaults, finder), row.fields.get("image")
        if entry.image and entry.image[0].name == INLINE:
            holders[entry.id] = entry.image
        if not limit or len(entries) < limit:
            entries.append(entry)
            if isinstance(cell, str) and 0 < len(cell) <= 64 and not (entry.image or row.fault):
                borrowers.setdefault(cell, []).append(entry)
        for index in (entry.id, str(cell)[:65]):
            for borrower in borrowers.pop(index, ()) if index in holders else ():
                borrower.image, borrower.fault = holders[index], None
        if len(entries) == limit and not any(map(str.isdecimal, borrowers)):
            break
    return entries


def _entry(row: TableRow, defaults: dict[str, Any], finder: Finder) -> Entry:
    _settle_answer(row.fields, defaults)
    given = {name: value for name, value in row.fields.items() if value not in ("", [])}
    entry = Entry(str(given.pop("id", row.place)), row.place, fault=row.fault)
    entry.student = str(given.pop("student", ""))
    try:
        entry.image = _find(given.pop("image", []), finder)
        entry.work_image = _find(given.pop("work_image", []), finder)
    except LookawayError as error:
        entry.fault = entry.fault or str(error)
        given.pop("work_image", None)
    if "work" in row.fields and not entry.work_image:
        given.setdefault("work", "")  # A blank answer is marked too.

    letters = "".join(letter for letter in "ABCDEFGH" if letter in given)
    if not "ABCDEFGH".startswith(letters):  # The later ones would move up, and miss their key.
        entry.fault = entry.fault or "a choice is empty, but a later one is not; fill it in"
    lettered = [given.pop(letter) for letter in letters]
    listed = given.pop("choices", lettered)
    labelled = isinstance(listed, str) and re.match(r"A\..*;\s*B\.", listed, re.DOTALL)
    if labelled:  # WeMath's "A. x;B. y", where a choice may hold any separator.
        listed = re.split(r"(?:^|;)\s*[A-H]\.", listed)
    if choices := _list(listed, r"[|;\n]"):
        given["choices"] = [re.sub(r"^\(?[A-H][.)]\s+", "", choice) for choice in choices]
    unit = given.pop("unit", None)
    if unit and not choices and re.fullmatch(r"[-\d.,/]+", str(given.get("key"))):
        given["key"] += f" {unit}"
    if "question" in given:  # MathVision marks where each figure stood.
        parts = given.pop("hint", None), re.sub(r"<image\d+>", "", str(given["question"])).strip()
        given["question"] = "\n".join(filter(None, parts))
    given.pop("hint", None)
    if "task" in given:
        given["task"] = str(given["task"]).lower()
    entry.fields = given
    return entry


def _list(cell: Any, separators: str) -> list[str]:
    """From a list, its JSON or Python spelling, or text with separators."""
    if isinstance(cell, str) and cell.startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError):
                cell = parse(cell)
                break
    if isinstance(cell, dict):
        cell = list(cell.values())
    parts = re.split(separators, cell) if isinstance(cell, str) else cell
    return [text for part in parts if (text := str(part).strip())]


def _find(cell: Any, finder: Finder) -> list[ImageSource]:
    if isinstance(cell, str):
        if is_data_url(cell):
            return finder.find(cell)
        with suppress(LookawayError):  # A single name may have a comma.
            return finder.find(cell)
    return [source for name in _list(cell, r"[|;,\n]") for source in finder.find(name)]


def _settle_task(entry: Entry, defaults: dict[str, Any]) -> None:
    fields = entry.fields = defaults | entry.fields
    task = fields.setdefault("task", "check" if "work" in fields or entry.work_image else "solve")
    if task != "check":
        fields.pop("work", None)
        entry.work_image = []
    elif "work" not in fields and not entry.work_image:
        entry.image, entry.work_image = [], entry.image  # The photo has problem and work together.
