"""Reads problems from a folder, a zip, a PDF, a photo or a table."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import OUTPUTS, STATE_FOLDER
from lookaway.problems import image_sources, tables
from lookaway.problems.archives import unpack
from lookaway.problems.entries import Entry, read_entries, settle_task
from lookaway.problems.image_sources import Finder, sources_in
from lookaway.problems.layouts import GEOMETRY3K_FILES
from lookaway.problems.rows import Account, TableRow, some_of

__all__ = ["Entry", "ProblemSet", "read_problems"]

_PAGE_SUFFIXES = (*image_sources.SUFFIXES, ".pdf")
_CLUTTER = re.compile(r"\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$", re.IGNORECASE)


@dataclass
class ProblemSet:
    entries: list[Entry]
    left_out: list[str] = field(default_factory=list)
    """Files that hold no problems."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user: which columns were used, and all that was left out."""

    def print_notes(self) -> None:
        """Before the run, so that a wrong reading can be stopped."""
        encoding = sys.stdout.encoding or "utf-8"
        for note in self.notes:
            print(note.encode(encoding, "replace").decode(encoding), flush=True)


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
    reading = _Reading(
        defaults, scratch, path if confined else None, limit, Account("key" in defaults)
    )
    try:
        problems = reading.read(path, skip and skip.resolve())
        del problems.entries[limit or len(problems.entries) :]
    except OSError as error:
        raise LookawayError(f"cannot read {error.filename or path}: {error.strerror}") from None
    if not problems.entries:
        raise LookawayError(f"{path.name} has no photos, PDF or table; give a folder that has some")
    uses = Counter(entry.id for entry in problems.entries)
    for entry in problems.entries:
        if uses[entry.id] > 1:  # As when each student has a row for problem 1.
            entry.id = f"{entry.id} ({entry.place})"
        settle_task(entry, defaults)
        if not (entry.fault or entry.fields.get("question") or entry.image or entry.work_image):
            entry.fault = "it has no question and no image; fill one in, or remove the row"
        if any(source.is_animated for source in entry.image + entry.work_image):
            entry.notes["Only the first frame of an animation was read"] = ""
        for note in entry.notes:
            reading.account.note(note, entry.place)
    problems.notes = reading.account.sentences()
    if problems.left_out and not limit:
        problems.notes.append(f"Other files were left out: {some_of(problems.left_out)}.")
    return problems


@dataclass
class _Reading:
    defaults: dict[str, Any]
    scratch: Path
    inside: Path | None
    limit: int | None
    account: Account

    def read(self, path: Path, skip: Path | None) -> ProblemSet:
        if path.is_dir():
            root, files = path, _files_in(path, skip)
        else:
            path.stat()
            root, files = path.parent, [path]
        if len(files) == 1 and files[0].suffix.lower() == ".zip":
            root = self.inside = unpack(files[0], self.scratch)
            files = _files_in(root, None)
        names = {file: str(file.relative_to(root)) for file in files}

        suffixes = (*tables.SUFFIXES, *[tables.DOCUMENT_SUFFIX] * (files == [path]))
        found = [file for file in files if file.suffix.lower() in suffixes]
        if len(found) > 1:
            listed = ", ".join(names[file] for file in found[:5])
            raise LookawayError(f"there are several tables ({listed}); give one, or keep only one")
        if not (found := found or list(filter(_is_geometry3k, files))):
            return _pages(names, is_folder=path.is_dir())
        folder = found[0].parent if len(found) == 1 else root
        finder = Finder(folder, self.inside, self.scratch)
        entries = read_entries(self._rows(found, folder), self.defaults, finder, self.limit)
        used = {*found, *(s.location for entry in entries for s in entry.image + entry.work_image)}
        return ProblemSet(entries, [names[file] for file in files if file not in used])

    def _rows(self, files: list[Path], folder: Path) -> Iterator[TableRow]:
        question = self.defaults.get("question", "")
        for file in files:
            is_geometry3k = _is_geometry3k(file)
            for row in tables.read_rows(file, self.scratch, self.account, question):
                if is_geometry3k:
                    own = file.relative_to(folder)
                    row.place, row.fields["image"] = (
                        str(own),
                        str(own.with_name(GEOMETRY3K_FILES[1])),
                    )
                yield row


def _is_geometry3k(file: Path) -> bool:
    return file.name == GEOMETRY3K_FILES[0] and file.with_name(GEOMETRY3K_FILES[1]).exists()


def _pages(names: dict[Path, str], is_folder: bool) -> ProblemSet:
    problems = ProblemSet([])
    for file, name in names.items():
        if file.suffix.lower() not in _PAGE_SUFFIXES and (file.suffix or is_folder):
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
