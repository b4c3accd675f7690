"""The problems that can be graded, and how each is put to the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lookaway.core.digests import digest_of
from lookaway.core.errors import LookawayError
from lookaway.grading.schema import Rubric
from lookaway.problems.image_sources import ImageSource
from lookaway.problems.reader import Entry, read_problems
from lookaway.protocol.parsing import parse
from lookaway.tutor.prompts import user_content
from lookaway.tutor.schema import Problem


@dataclass(frozen=True)
class KeyedProblem:
    id: str
    place: str
    problem: Problem
    images: list[ImageSource]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        if entry.fault or not entry.fields.get("key"):
            raise LookawayError(
                entry.fault or "it has no key, so it cannot be graded; give it a `key`"
            )
        asked = {name: entry.fields.get(name) for name in Rubric.model_fields}
        return cls(entry.id, entry.place, parse(Problem, asked), entry.image)

    def messages(self, urls: list[str]) -> list[dict[str, Any]]:
        """As the tutor asks for a solution."""
        problem = self.problem.model_copy(update={"image": urls})
        return [{"role": "user", "content": user_content("solve", problem, None)}]

    @property
    def prompt(self) -> str:
        """The text of those messages."""
        return self.messages([])[0]["content"][0]["text"]

    def digest(self, *more: object) -> str:
        images = [source.identity() for source in self.images]
        return digest_of(self.id, self.problem.model_dump(exclude_defaults=True), images, more)


def read_keyed_problems(
    path: Path, out: Path, scratch: Path, limit: int | None, notes: list[str] | None = None
) -> tuple[list[KeyedProblem], dict[str, str]]:
    """Those that can be graded, and why the others cannot, by their places.

    With `notes`, the reader's notes are printed, and added to it for the report.
    """
    problems = read_problems(path, {"task": "solve"}, scratch, skip=out, limit=limit)
    if notes is not None:
        notes += problems.notes
        problems.print_notes()
    items, faults = [], {}
    for entry in problems.entries:
        try:
            items.append(KeyedProblem.of(entry))
        except LookawayError as error:
            faults[entry.place] = str(error)
    return items, faults
