"""The tagged lines that the model writes. JSON would turn its `\\frac` into a form feed."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from lookaway.grading import Verdict
from lookaway.tutor.schema import Step, Task, WrongStep

_TAG = re.compile(
    r"^[ \t>#*_-]*(step|hint|(?:final )?answer|student answer|first wrong step|feedback|verdict)"
    r"[ \t]*(\d{0,3})[*_]*[ \t]*:(?:\*\*(?=\s))?[ \t]*",
    re.IGNORECASE | re.MULTILINE,
)
# A small model rambles, so it gets one sentence for an answer and three for anything else.
_WORDS = r" [^\s.]([^\n.]|\.[0-9])*"
_SENTENCE = rf"{_WORDS}\.?"
_LINE = rf"{_WORDS}(\.{_WORDS}){{0,2}}\.?"


class Unparsed(Exception):
    pass


@dataclass
class Reading:
    """What one sample says."""

    answer: str | None = None
    steps: list[Step] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    student_answer: str | None = None
    first_wrong_step: WrongStep | None = None
    feedback: str | None = None
    verdict: Verdict | None = None


class _Section(NamedTuple):
    tag: str
    number: str
    text: str


def grammar(task: Task, hints: int) -> str:
    """Holds a model that is too small to follow instructions to the form."""
    if task == "solve":
        steps = ""
        for number in range(8, 1, -1):
            steps = f"(Step {number}:{_LINE}\n{steps})?"
        return f"Step 1:{_LINE}\n{steps}Answer:{_SENTENCE}"
    if task == "hint":
        return f"Answer:{_SENTENCE}" + "".join(f"\nHint {n + 1}:{_LINE}" for n in range(hints))
    return (
        f"Student answer:{_SENTENCE}\nFirst wrong step:{_LINE}\nFeedback:{_LINE}\n"
        "Verdict: (correct|incorrect)"
    )


def read(task: Task, text: str) -> Reading:
    """Raises Unparsed if a part is missing, empty, or given twice in different words."""
    parts = _TAG.split(text)[1:]
    sections = [
        _Section(tag.lower().removeprefix("final "), number, body.strip())
        for tag, number, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    if task == "solve":
        steps = [Step(number=n, text=step) for n, step in enumerate(_numbered(sections, "step"), 1)]
        return Reading(_paragraph(_only(sections, "answer")), steps=steps)
    if task == "hint":
        return Reading(_paragraph(_only(sections, "answer")), hints=_numbered(sections, "hint"))

    verdict = _paragraph(_only(sections, "verdict")).strip(" .*").lower()
    if verdict not in ("correct", "incorrect"):
        raise Unparsed
    return Reading(
        student_answer=_paragraph(_only(sections, "student answer")),
        first_wrong_step=_wrong_step(_only(sections, "first wrong step")),
        feedback=_only(sections, "feedback"),
        verdict="correct" if verdict == "correct" else "incorrect",
    )


def _only(sections: list[_Section], tag: str) -> str:
    texts = {section.text for section in sections if section.tag == tag}
    if len(texts) != 1 or not (text := texts.pop()):
        raise Unparsed
    return text


def _numbered(sections: list[_Section], tag: str) -> list[str]:
    found = [section for section in sections if section.tag == tag]
    in_order = [section.number for section in found] == [str(n + 1) for n in range(len(found))]
    if not (found and in_order and all(section.text for section in found)):
        raise Unparsed
    return [section.text for section in found]


def _paragraph(text: str) -> str:
    """Without a closing remark, or the end of a bold tag."""
    first = text.partition("\n\n")[0].strip()
    first = first.removesuffix("**").strip() if first.count("**") == 1 else first
    return re.sub(r"(?<=[\d)}$])\.$", "", first)


def _wrong_step(text: str) -> WrongStep | None:
    if re.match(r"\W*(?:none|n/a|no wrong step)\b", text, re.IGNORECASE):
        return None
    numbered = re.match(r"\W*(?:step|line) (\d{1,3})\b[\s:.,*-]*", text, re.IGNORECASE)
    if numbered:
        return WrongStep(number=int(numbered[1]), text=text[numbered.end() :])
    return WrongStep(number=None, text=text)
