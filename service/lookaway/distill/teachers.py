"""Who answers the problems: the served model through its batch queue, or another endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from lookaway.core.json_type import Json
from lookaway.distill.endpoint import Endpoint
from lookaway.problems.keyed import KeyedProblem
from lookaway.problems.reader import Entry
from lookaway.runs.batch_run import Run
from lookaway.runs.batch_service import BatchService
from lookaway.runs.journal import Journal

MAX_PIXELS = 4_194_304
"""Of an image that is stored or sent elsewhere: the largest budget among the families."""


class Attempt(NamedTuple):
    item: KeyedProblem
    number: int


class Teacher(Protocol):
    def answer(self, stage: str, attempts: Sequence[Attempt], sampling: Json) -> list[Json]:
        """The tutor's verbatim result for each attempt."""


@dataclass
class ServedTeacher:
    service: BatchService
    journal: Journal
    vision: Json | str = "off"

    def answer(self, stage: str, attempts: Sequence[Attempt], sampling: Json) -> list[Json]:
        # Each is an item of its own, since a reply with several choices has one token count.
        fields = {"task": "solve", "verbatim": True, "vision": self.vision, **sampling}
        entries = [
            Entry(
                f"{item.id} {number}",
                item.place,
                item.problem.model_dump(include={"question", "choices"})
                | item.problem.model_dump(include={"unit", "precision", "form"}, exclude_none=True)
                | fields,
                item.images,
            )
            for item, number in attempts
        ]
        self.service.finish(run := Run(entries, self.journal, self.service.model), stage)
        return run.results()


@dataclass
class OutsideTeacher:
    endpoint: Endpoint

    def answer(self, stage: str, attempts: Sequence[Attempt], sampling: Json) -> list[Json]:
        def request(item: KeyedProblem) -> Json:
            urls = [source.url(MAX_PIXELS) for source in item.images]
            return {"messages": item.messages(urls), **sampling}

        requests = {
            item.digest(self.endpoint.model, sampling, number): partial(request, item)
            for item, number in attempts
        }
        return self.endpoint.ask(stage, requests)
