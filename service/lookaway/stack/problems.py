"""The problems that can be graded, and how each is put to the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lookaway.errors import LookawayError
from lookaway.gateway.schema import parse
from lookaway.stack.journal import digest_of
from lookaway.stack.pictures import Source
from lookaway.stack.reader import Entry, read_stack
from lookaway.tutor.prompts import user_content
from lookaway.tutor.schema import Problem


@dataclass(frozen=True)
class Item:
    id: str
    place: str
    problem: Problem
    pictures: list[Source]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        if entry.fault or not entry.fields.get("key"):
            raise LookawayError(entry.fault or "it has no key to grade by; give it an `answer`")
        asked = {
            name: entry.fields.get(name) for name in ("question", "choices", "key", "precision")
        }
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
        pictures = [source.identity() for source in self.pictures]
        return digest_of(self.id, self.problem.model_dump(exclude_defaults=True), pictures, more)


def read_items(
    path: Path, out: Path, scratch: Path, limit: int | None
) -> tuple[list[Item], dict[str, str]]:
    """Those that can be graded, and why the others cannot, by their places."""
    items, faults = [], {}
    for entry in read_stack(path, {"task": "solve"}, scratch, skip=out, limit=limit).entries:
        try:
            items.append(Item.of(entry))
        except LookawayError as error:
            faults[entry.place] = str(error)
    return items, faults
