"""Asks the model, reads its samples, lets them vote, and has the grader decide."""

import re
from collections.abc import Awaitable, Callable, Sequence

from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.grading import Form
from lookaway.grading.grader import Grader
from lookaway.grading.schema import Grade
from lookaway.models.sampling import PLAIN_SAMPLING
from lookaway.protocol.chat import ChatRequest
from lookaway.protocol.parsing import parse
from lookaway.tutor import tagged
from lookaway.tutor.prompts import user_content
from lookaway.tutor.schema import Problem, Sample, Status, Task, TutorResult, Vote
from lookaway.tutor.tagged import Reading
from radix_ext.policy.profiles import Profile

Complete = Callable[[ChatRequest], Awaitable[Json]]
_VOTING_TEMPERATURE = 0.7
_NO_HINT_LEFT = (
    "Every hint gave away an answer, so none is shown. "
    "Ask again with a `temperature` above 0 for other hints."
)


class Tutor:
    def __init__(self, profile: Profile, grader: Grader):
        self._profile, self._grader = profile, grader

    def for_tenant(self, tenant: str) -> "Tutor":
        return Tutor(self._profile, self._grader.for_tenant(tenant))

    async def answer(self, task: Task, problem: Problem, complete: Complete) -> Json:
        _require_parts(task, problem)
        # Typed work is graded before the model has read it.
        grade = None
        if task == "check" and problem.is_graded_as_typed:
            grade = await self._grader.grade(problem, problem.work or "")
        try:
            reply = await complete(self._request(task, problem, grade))
        except LookawayError as error:
            raise _in_our_terms(error, problem) from None

        choices = reply["choices"]
        statuses, readings = zip(*(self._read(task, choice) for choice in choices), strict=True)
        groups = await self._vote(problem, readings)
        chosen = groups[0][0] if groups else 0
        result = TutorResult(
            id=problem.id,
            task=task,
            status=statuses[chosen],
            model=reply["model"],
            vision=choices[chosen]["vision"],
            samples=[
                Sample(status=s, vision=c["vision"]) for s, c in zip(statuses, choices, strict=True)
            ],
            usage=reply["usage"],
        )
        if reading := readings[chosen]:
            if task == "hint":
                await self._fill_hints(result, problem, reading)
            else:
                grade = await self._fill(result, problem, reading, grade)
        elif task != "hint":
            result.text = choices[chosen]["message"]["content"]
        if problem.verbatim:
            result.reasoning, result.text = _parts(self._profile, choices[chosen]["message"])
        if problem.n > 1 and task != "hint":
            result.votes = [
                Vote(answer=_ballot(problem, readings[g[0]]), count=len(g)) for g in groups
            ]
        return result.model_dump(mode="json") | (verdict_fields(grade) if grade else {})

    def _request(self, task: Task, problem: Problem, grade: Grade | None) -> ChatRequest:
        content = user_content(task, problem, grade.verdict if grade else None)
        fields: Json = {"messages": [{"role": "user", "content": content}]}
        fields |= default_sampling(self._profile, task, problem.hints)
        if problem.n > 1 and not self._profile.markers:
            fields["temperature"] = _VOTING_TEMPERATURE
        own = problem.model_dump(
            include={"n", "vision", "max_tokens", "temperature", "seed", "regex"}, exclude_none=True
        )
        return parse(ChatRequest, fields | own)

    def _read(self, task: Task, choice: Json) -> tuple[Status, Reading | None]:
        if choice["finish_reason"] != "stop":
            return "truncated", None
        text = final_text(self._profile, choice["message"]["content"])
        try:
            return "ok", tagged.read(task, text)
        except tagged.Unparsed:
            return "unparsed", None

    async def _vote(self, problem: Problem, readings: Sequence[Reading | None]) -> list[list[int]]:
        """The samples that were read, grouped by equal answers; the largest group first."""
        groups: list[tuple[str, list[int]]] = []
        for index, reading in enumerate(readings):
            if reading:
                ballot = _ballot(problem, reading)
                for first, members in groups:
                    if first == ballot or await self._agree(problem, first, ballot):
                        members.append(index)
                        break
                else:
                    groups.append((ballot, [index]))
        return sorted((members for _, members in groups), key=len, reverse=True)

    async def _agree(self, problem: Problem, first: str, second: str) -> bool:
        rubric = problem.model_copy(update={"key": first, "form": Form.ANY, "tolerance": None})
        return (await self._grader.grade(rubric, second)).verdict == "correct"

    async def _fill(
        self, result: TutorResult, problem: Problem, reading: Reading, grade: Grade | None
    ) -> Grade | None:
        if result.task == "solve":
            result.steps, result.answer = reading.steps, reading.answer
        else:
            is_typed = grade or (problem.work is not None and not problem.work_image)
            result.student_answer = None if is_typed else reading.student_answer
            result.feedback = reading.feedback
            result.first_wrong_step = reading.first_wrong_step
            result.verdict = result.model_verdict = reading.verdict
            result.verdict_by = "model"
        if problem.key and not grade:
            answer = _ballot(problem, reading)
            return await grade_answer(self._grader, problem, answer, is_copy=not reading.answer)
        return grade

    async def _fill_hints(self, result: TutorResult, problem: Problem, reading: Reading) -> None:
        written, answer = reading.hints[: problem.hints], str(reading.answer)
        result.hints = [
            hint for hint in written if not await self._grader.may_reveal(problem, answer, hint)
        ]
        result.hints_withheld = len(written) - len(result.hints)
        if not result.hints:
            result.hints_note = _NO_HINT_LEFT


async def grade_answer(grader: Grader, problem: Problem, answer: str, *, is_copy: bool) -> Grade:
    """In the model's copy of a photograph, "none" stands for no answer, and not for 0."""
    grade = await grader.grade(problem, answer)
    if not (is_copy and answer.strip(" .").lower() == "none"):
        return grade
    if grade.verdict == "correct":
        return Grade(verdict="undecided", reason='The student wrote "none", or gave no answer.')
    return await grader.grade(problem, "")


def verdict_fields(grade: Grade) -> Json:
    """As a result has them."""
    fields = grade.model_dump(mode="json", exclude={"reason"})
    return fields | {"verdict_reason": grade.reason, "verdict_by": "grader"}


def default_sampling(profile: Profile, task: Task = "solve", hints: int = 0) -> Json:
    return {} if profile.markers else {**PLAIN_SAMPLING, "regex": tagged.grammar(task, hints)}


def final_text(profile: Profile, content: str) -> str:
    """Without the reasoning, where SGLang has no parser to take it out."""
    markers = profile.markers
    if not markers or profile.reasoning_parser:
        return content
    text = content.rpartition(markers.end)[2]
    return "" if markers.start in text else re.sub(r"</?CONCLUSION>", "\n", text)


def _parts(profile: Profile, message: Json) -> tuple[str, str]:
    """The reasoning, and the text after it."""
    reasoning, content = message.get("reasoning_content") or "", message["content"] or ""
    if profile.markers and not profile.reasoning_parser:
        reasoning = content.rpartition(profile.markers.end)[0].replace(profile.markers.start, "")
    return reasoning, final_text(profile, content)


def _ballot(problem: Problem, reading: Reading | None) -> str:
    """What samples vote on: the answer, the reading of a photograph, or the verdict."""
    assert reading
    transcribes = problem.key and not problem.is_graded_as_typed
    return str(reading.answer or (reading.student_answer if transcribes else reading.verdict))


def _require_parts(task: Task, problem: Problem) -> None:
    has_work = problem.work is not None or problem.work_image
    if task == "check" and not has_work:
        raise LookawayError("work: give the student's `work` or `work_image`", "work")
    if task != "check" and (problem.work or problem.work_image):
        raise LookawayError(f"work: {task} reads no student's work; use check", "work")
    for name in ("regex", "verbatim"):
        if task != "solve" and getattr(problem, name):
            raise LookawayError(f"{name}: only solve takes it; leave it out", name)
    if not (problem.question or problem.image or problem.work_image):
        raise LookawayError("question: give a `question` or an `image`", "question")


def _in_our_terms(error: LookawayError, problem: Problem) -> LookawayError:
    """The client sent no `messages`."""
    if not (error.param or "").startswith("messages"):
        return error
    param = "image"
    if part := re.search(r"content\[(\d+)\]", str(error.param)):
        names = [
            f"{name}[{n}]"
            for name in ("image", "work_image")
            for n in range(len(getattr(problem, name)))
        ]
        param = names[int(part[1])]
    elif error.param != "messages":  # Some text, and the message says which.
        return type(error)(str(error))
    return type(error)(str(error).replace(str(error.param), param), param)
