"""Asks through the service, grades the answers that have keys, and keeps them for a later run."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

from lookaway.client.answer import Answer
from lookaway.client.api import COUNT_EACH_CHUNK, Client
from lookaway.client.errors import BrokenStream
from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.json_type import Json
from lookaway.core.terminal import Progress
from lookaway.evaluation.arms import Arm
from lookaway.grading import GRADER_VERSION, Verdict
from lookaway.grading.grader import Grader
from lookaway.problems.keyed import KeyedProblem
from lookaway.problems.traffic import RecordedRequest
from lookaway.protocol.address import Address
from lookaway.runs.journal import Journal
from lookaway.tutor.tutor import final_text
from radix_ext.policy.profiles import Profile

Item = KeyedProblem | RecordedRequest
Trial = dict[str, Any]
"""One item under one arm: the answer, its verdict and its report."""
Table = dict[str, dict[str, Trial]]
"""By arm, and then by item."""

_PATIENCE_SECONDS = 60
_FINISHED = ("stop", "tool_calls")


@dataclass
class _AnswerWithCalls(Answer):
    tool_calls: str = ""
    """Each call's name and then its arguments. Its id is left out, since that is random."""

    def add(self, chunk: Json, seconds: float) -> None:
        super().add(chunk, seconds)
        for choice in chunk["choices"]:
            for call in choice["delta"].get("tool_calls") or ():
                function = call["function"]
                self.tool_calls += (function.get("name") or "") + (function.get("arguments") or "")


@dataclass
class Trials:
    address: Address
    model: str
    profile: Profile
    sampling: dict[str, Any]
    journal: Journal
    concurrency: int
    weights: tuple[str, ...] = ()
    """From `weights_key`."""
    grader: Grader = field(default_factory=Grader)
    faults: dict[str, str] = field(default_factory=dict)
    """Why an item lacks an answer, by its place, or why an arm has none, by its name."""
    _refusals: dict[str, str] = field(default_factory=dict)
    """Why the service refused an arm's option, by the digest of the trial."""
    _outages: int = 0

    def run[SomeItem: Item](
        self, stage: str, items: Sequence[SomeItem], arms: Callable[[SomeItem], Sequence[Arm]]
    ) -> Table:
        """An item that fails under one arm is left out of all, so that they stay paired.

        Arms that ask the same of an item share its answer, and each keeps its place in the table.
        """
        wanted = {item.id: [(self._digest(item, arm), arm) for arm in arms(item)] for item in items}
        known = self.journal.results
        digests = {digest for each in wanted.values() for digest, _ in each}
        with Progress(stage, len(digests), len(digests & known.keys())) as bar:
            asyncio.run(self._ask_all(iter(items), wanted, bar.advance))
        refused = self._refused_throughout([pair for each in wanted.values() for pair in each])
        self.faults |= refused
        table: Table = {}
        for item in items:
            asked = {arm.name: digest for digest, arm in wanted[item.id] if arm.name not in refused}
            for name, digest in asked.items():
                if digest in self._refusals:
                    self.faults[item.place] = f"{name}: {self._refusals[digest]}"
            if all(digest in known for digest in asked.values()):
                for name, digest in asked.items():
                    table.setdefault(name, {})[item.id] = known[digest]
        return table

    async def verdict(self, item: Item, text: str, finished: bool) -> Trial:
        if not finished:
            return {"verdict": "truncated"}
        if isinstance(item, RecordedRequest):
            return {"verdict": None}
        grade = await self.grader.grade(item.problem, final_text(self.profile, text))
        return grade.model_dump(exclude_none=True) | {"grader": GRADER_VERSION}

    async def _grade_again(self, item: Item, digest: str) -> None:
        """Arms must not differ by who graded them."""
        trial = self.journal.results[digest]
        if trial["verdict"] in get_args(Verdict) and trial.get("grader") != GRADER_VERSION:
            self.journal.note_result(digest, trial | await self.verdict(item, trial["text"], True))

    def _refused_throughout(self, asked: list[tuple[str, Arm]]) -> dict[str, str]:
        """The arms that this model or set-up cannot serve. They must not cost the others."""
        answered = {arm.name for digest, arm in asked if digest in self.journal.results}
        return {
            arm.name: self._refusals[digest]
            for digest, arm in asked
            if digest in self._refusals and arm.name not in answered
        }

    def _digest(self, item: Item, arm: Arm) -> str:
        asked = self.sampling, arm.option_with_tolerance, arm.blind
        return item.digest(self.model, self._profile_fields, *asked, *self.weights)

    @cached_property
    def _profile_fields(self) -> dict[str, Any]:
        return self.profile.model_dump(mode="json", exclude={"vision"})

    async def _ask_all(
        self,
        items: Iterator[Item],
        wanted: dict[str, list[tuple[str, Arm]]],
        count: Callable[[], object],
    ) -> None:
        async def work() -> None:
            for item in items:
                try:
                    await self._ask(client, item, dict(wanted[item.id]), count)
                except LookawayError as error:
                    self.faults[item.place] = str(error)
                    self._outages += isinstance(error, EngineError)
                    if self._outages > self.concurrency:
                        raise EngineError(f"{error}. Run the same command to continue") from None

        async with Client(self.address, _PATIENCE_SECONDS) as client:
            await asyncio.gather(*(work() for _ in range(self.concurrency)))

    async def _ask(
        self, client: Client, item: Item, arms: dict[str, Arm], count: Callable[[], object]
    ) -> None:
        """One arm after another, so that the later ones find the prompt in the cache."""
        bodies: dict[bool, Json] = {}
        for digest, arm in arms.items():
            if digest in self.journal.results:
                await self._grade_again(item, digest)
                continue
            if arm.blind not in bodies:
                bodies[arm.blind] = await asyncio.to_thread(self._body, item, arm.blind)
            try:
                trial = await self._answer(client, item, _paired(bodies[arm.blind], item, arm))
            except LookawayError as error:
                if not str(error).startswith(("vision:", "vision.")):
                    raise
                self._refusals[digest] = str(error)
            else:
                self.journal.note_result(digest, trial)
            self._outages = 0
            count()

    def _body(self, item: Item, blind: bool) -> Json:
        if isinstance(item, RecordedRequest):
            body = item.body()
            if "max_tokens" in self.sampling:  # Its other name would win.
                body.pop("max_completion_tokens", None)
            return body | self.sampling
        urls = [] if blind else [source.url(self.profile.max_pixels) for source in item.images]
        return {"messages": item.messages(urls), **self.sampling}

    async def _answer(self, client: Client, item: Item, request: Json) -> Trial:
        answer = _AnswerWithCalls()
        async for _ in client.chat_async(request | COUNT_EACH_CHUNK, answer):
            pass
        if not answer.report:
            raise BrokenStream
        return {
            **await self.verdict(item, answer.text, answer.finish_reason in _FINISHED),
            "tokens": answer.usage["completion_tokens"],
            "seed": request.get("seed"),
            "reasoning": answer.reasoning,
            "text": answer.text,
            "tool_calls": answer.tool_calls,
            "vision": answer.report | {"events": answer.placed_events},
        }


def _paired(body: Json, item: Item, arm: Arm) -> Json:
    """A sampled item has one seed under every arm, so its answers differ by the policy alone."""
    if body.get("seed") is not None:
        return body | {"vision": arm.option}
    seed = {} if body.get("temperature") == 0 else {"seed": int(item.digest()[:7], 16)}
    return body | seed | {"vision": arm.option_with_tolerance}
