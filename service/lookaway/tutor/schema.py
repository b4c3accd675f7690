"""Tutoring's requests and results."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from lookaway.grading import Verdict
from lookaway.grading.schema import Keys, PartGrade, Rubric, Text
from lookaway.protocol.chat import MAX_CHOICES, Seed, Vision
from lookaway.protocol.parsing import Closed
from radix_ext.policy.report import Report

Task = Literal["solve", "hint", "check"]
Status = Literal["ok", "truncated", "unparsed"]
_Images = Annotated[
    list[str],
    BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value or [],
        json_schema_input_type=str | list[str] | None,
    ),
]


class GradeRequest(Rubric, Closed):
    key: Keys
    """The right answer, or a list of answers that are all accepted."""
    answer: Text
    """As it was written, with any working around it."""


class Problem(Rubric, Closed):
    id: str | None = Field(None, max_length=512)
    image: _Images = Field(default=[])
    """The problem's image or images, each as a chat's `image_url` has it."""
    work: Text | None = None
    """For `check`: what the student typed."""
    work_image: _Images = Field(default=[])
    """For `check`: the student's work, photographed."""
    hints: int = Field(3, ge=1, le=6)
    n: int = Field(1, ge=1, le=MAX_CHOICES)
    """Samples that vote."""
    vision: Vision = None
    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    seed: Seed | None = None
    """Makes the samples repeatable. Each of `n` still has its own."""
    regex: str | None = None
    """For `solve`: what the answer must look like, in place of the tutor's form."""
    verbatim: bool = False
    """For `solve`: the result also has the model's `reasoning` and `text`."""

    @property
    def is_graded_as_typed(self) -> bool:
        """Then the grader reads the student's work itself, and no model stands between."""
        return bool(self.key) and self.work is not None and bool(self.work or not self.work_image)


class BatchItem(Problem):
    task: Task = "solve"


class Step(BaseModel):
    number: int
    text: str


class WrongStep(BaseModel):
    number: int | None
    text: str


class Vote(BaseModel):
    answer: str
    count: int


class Sample(BaseModel):
    status: Status
    vision: Report


class TutorResult(BaseModel):
    """The fields that its task and its status leave out are null."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str | None
    task: Task
    status: Status
    model: str
    steps: list[Step] | None = None
    answer: str | None = None
    hints: list[str] | None = None
    hints_withheld: int | None = None
    """How many were dropped because they state the answer."""
    hints_note: str | None = None
    """Says so if every hint was dropped."""
    student_answer: str | None = None
    """The model's copy of a photographed answer."""
    first_wrong_step: WrongStep | None = None
    feedback: str | None = None
    verdict: Verdict | None = None
    """On the student's work for `check`; on the model's answer for `solve` with a key."""
    verdict_by: Literal["grader", "model"] | None = None
    verdict_reason: str | None = None
    answer_read: str | None = None
    """What the grader took as the answer."""
    parts: list[PartGrade] | None = None
    """Where the key has labelled parts, the grader's verdict on each."""
    model_verdict: Verdict | None = None
    """What the feedback was written for. Where it differs from `verdict`, distrust the feedback."""
    votes: list[Vote] | None = None
    text: str | None = None
    """The model's own words, if asked for, cut off or not parsed. Never for hints."""
    reasoning: str | None = None
    vision: Report
    samples: list[Sample]
    usage: dict[str, Any]
