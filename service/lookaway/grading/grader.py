"""Asks the grading processes, from an event loop."""

import copy
import json
from typing import Any, Self

from lookaway.grading.process_pool import ProcessPool
from lookaway.grading.schema import Grade, Rubric
from lookaway.system.fair_threads import FairThreads


class Grader:
    def __init__(self, processes: int = 2):
        """Each process is started on first use, and waited for by a thread."""
        self._threads = FairThreads(processes, "grader")
        self._processes = ProcessPool(self._threads.most)
        self._tenant = ""

    def for_tenant(self, tenant: str) -> Self:
        """A grader that takes this tenant's share of the same processes."""
        grader = copy.copy(self)
        grader._tenant = tenant
        return grader

    async def grade(self, rubric: Rubric, answer: str) -> Grade:
        return await self._ask(rubric, answer=answer)

    async def may_reveal(self, rubric: Rubric, own_answer: str, hint: str) -> bool:
        """Whether the hint states any part of a key, or of the answer that its writer found."""
        answers = [*rubric.keys, own_answer]
        return (await self._ask(rubric, answers=answers, hint=hint)).verdict != "incorrect"

    async def _ask(self, rubric: Rubric, **asked: Any) -> Grade:
        fields = rubric.model_dump(include=set(Rubric.model_fields))
        line = json.dumps({"rubric": fields, **asked}).encode() + b"\n"
        return await self._threads.run(self._tenant, self._processes.ask, self._tenant, line)
