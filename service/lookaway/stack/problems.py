"""The problems that can be graded, and how each is put to the model."""

from dataclasses import dataclass
from typing import Any, Self

from lookaway.errors import LookawayError
from lookaway.gateway.schema import parse
from lookaway.sampling import PLAIN_SAMPLING
from lookaway.stack.journal import digest_of
from lookaway.stack.pictures import Source
from lookaway.stack.reader import Entry
from lookaway.tutor.prompts import user_content
from lookaway.tutor.schema import Problem
from lookaway.tutor.tagged import grammar
from radix_ext.profiles import Profile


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

    def digest(self, *more: object) -> str:
        pictures = [source.identity() for source in self.pictures]
        return digest_of(self.id, self.problem.model_dump(), pictures, more)


def sampling_for(profile: Profile, **given: Any) -> dict[str, Any]:
    """The tutor's, under what was `given`."""
    plain = {} if profile.markers else {**PLAIN_SAMPLING, "regex": grammar("solve", 0)}
    return plain | {name: value for name, value in given.items() if value is not None}
