"""Asks problems through the service, grades the answers, and keeps them for a later run."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lookaway.client.answer import Answer
from lookaway.client.api import COUNT_EACH_CHUNK, Client
from lookaway.client.errors import BrokenStream
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.terminal import Progress
from lookaway.evaluation.arms import Arm
from lookaway.grading.grader import Grader
from lookaway.problems.keyed import KeyedProblem
from lookaway.protocol.address import Address
from lookaway.runs.journal import Journal
from lookaway.tutor.tutor import final_text, grade_by_key
from radix_ext.policy.profiles import Profile

Trial = dict[str, Any]
"""One problem under one arm: the answer, its verdict and its report."""
Table = dict[str, dict[str, Trial]]
"""By arm, and then by problem."""

_PATIENCE_SECONDS = 60


@dataclass
class Trials:
    address: Address
    model: str
    profile: Profile
    sampling: dict[str, Any]
    journal: Journal
    concurrency: int
    grader: Grader = field(default_factory=Grader)
    faults: dict[str, str] = field(default_factory=dict)
    """Why a problem lacks an answer, by its place."""
    _outages: int = 0

    def run(
        self,
        stage: str,
        items: Sequence[KeyedProblem],
        arms: Callable[[KeyedProblem], Sequence[Arm]],
    ) -> Table:
        """A problem that fails under one arm is left out of all, so that they stay paired."""
        wanted = {item.id: {self._digest(item, arm): arm for arm in arms(item)} for item in items}
        known = self.journal.results
        digests = [digest for each in wanted.values() for digest in each]
        done = sum(digest in known for digest in digests)
        with Progress(stage, len(digests), done) as bar:
            asyncio.run(self._ask_all(iter(items), wanted, bar.advance))
        table: Table = {}
        for item in items:
            if all(digest in known for digest in wanted[item.id]):
                for digest, arm in wanted[item.id].items():
                    table.setdefault(arm.name, {})[item.id] = known[digest]
        return table

    async def verdict(self, item: KeyedProblem, text: str, finished: bool) -> Trial:
        if not finished:
            return {"verdict": "truncated"}
        grade = await grade_by_key(self.grader, item.problem, final_text(self.profile, text))
        return grade.model_dump(exclude_none=True)

    def _digest(self, item: KeyedProblem, arm: Arm) -> str:
        return item.digest(self.model, self._profile_fields, self.sampling, arm.option, arm.blind)

    @cached_property
    def _profile_fields(self) -> dict[str, Any]:
        return self.profile.model_dump(mode="json", exclude={"vision"})

    async def _ask_all(
        self,
        items: Iterator[KeyedProblem],
        wanted: dict[str, dict[str, Arm]],
        count: Callable[[], object],
    ) -> None:
        async def work() -> None:
            for item in items:
                try:
                    await self._ask(client, item, wanted[item.id], count)
                except LookawayError as error:
                    self.faults[item.place] = str(error)
                    self._outages += isinstance(error, EngineError)
                    if self._outages > self.concurrency:
                        raise EngineError(f"{error}. Run the same command to continue") from None

        async with Client(self.address, _PATIENCE_SECONDS) as client:
            await asyncio.gather(*(work() for _ in range(self.concurrency)))

    async def _ask(
        self, client: Client, item: KeyedProblem, arms: dict[str, Arm], count: Callable[[], object]
    ) -> None:
        """One arm after another, so that the later ones find the prompt in the cache."""
        urls: list[str] = []
        for digest, arm in arms.items():
            if digest in self.journal.results:
                continue
            urls = urls or await asyncio.to_thread(self._urls, item)
            answer, messages = Answer(), item.messages([] if arm.blind else urls)
            request = {"messages": messages, "vision": arm.option, **self.sampling}
            async for _ in client.chat_async(request | COUNT_EACH_CHUNK, answer):
                pass
            if not answer.report:
                raise BrokenStream
            verdict = await self.verdict(item, answer.text, answer.finish_reason == "stop")
            written = {"reasoning": answer.reasoning, "text": answer.text}
            report = answer.report | {"events": answer.placed_events}
            tokens = answer.usage["completion_tokens"]
            self.journal.note_result(
                digest, {**verdict, "tokens": tokens, **written, "vision": report}
            )
            self._outages = 0
            count()

    def _urls(self, item: KeyedProblem) -> list[str]:
        return [source.url(self.profile.max_pixels) for source in item.images]
