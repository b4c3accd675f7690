"""Gives a verdict. It can run for ever, so only `process` calls it."""

from functools import partial
from string import ascii_uppercase

from lookaway.grading import Form, Undecided
from lookaway.grading.comparing.findings import SAME, differs, unsure
from lookaway.grading.marking.choices import ChoiceKey
from lookaway.grading.marking.marks import Mark, best_mark
from lookaway.grading.marking.options import Options
from lookaway.grading.marking.parts import mark_parts
from lookaway.grading.marking.values import mark_value
from lookaway.grading.marking.words import mark_words
from lookaway.grading.marking.yes_or_no import mark_yes_or_no, yes_or_no
from lookaway.grading.prose.keys import read_key, stated_key
from lookaway.grading.prose.parts import key_parts
from lookaway.grading.schema import Grade, Rubric
from lookaway.grading.text.notation import plain, unboxed
from lookaway.grading.values.questions import question_part, wants


def grade(rubric: Rubric, answer: str) -> Grade:
    text = answer.rpartition("</think>")[2]
    if "<think>" in text:
        mark = Mark(unsure("The answer ends in the middle of its reasoning."))
    else:
        rubric = rubric.model_copy(update={"question": plain(rubric.question or "")})
        text = plain(text)
        mark = best_mark(_mark(rubric, stated_key(key), text) for key in rubric.keys)
    finding = mark.explained
    return Grade(
        verdict=finding.verdict,
        reason=finding.why,
        answer_read=mark.read,
        parts=list(finding.parts) or None,
    )


def options_of(rubric: Rubric) -> Options:
    texts = (unboxed(plain(choice)) for choice in rubric.choices or ())
    any_form = rubric.model_copy(update={"form": Form.ANY})
    return Options(
        dict(zip(ascii_uppercase, texts, strict=False)),
        rubric.question or "",
        partial(_mark_open_answer, any_form),
    )


def _mark(rubric: Rubric, key: str, text: str) -> Mark:
    question = rubric.question or ""
    if not key:
        return Mark(unsure("The key is empty."))
    if not text:
        return Mark(differs("No answer is given."))

    def mark_part(label: str, key: str, text: str) -> Mark:
        own = question_part(question, label)
        return _mark(rubric.model_copy(update={"question": own}), key, text)

    try:
        if not rubric.choices and (parts := key_parts(key)):
            return mark_parts(parts, text, mark_part)
        options = options_of(rubric)
        if letters := options.key_letters(key):
            is_ordered = wants("an order", question) if rubric.ordered is None else rubric.ordered
            mark_text = partial(_mark_open_answer, rubric)
            return ChoiceKey(letters, options, is_ordered, mark_text).mark(text)
    except Undecided as undecided:
        return Mark(unsure(str(undecided)))
    return _mark_open_answer(rubric, key, text)


def _mark_open_answer(rubric: Rubric, key: str, text: str) -> Mark:
    question = rubric.question or ""
    if key == unboxed(text) and rubric.form in (None, Form.ANY):
        return Mark(SAME, key)
    try:
        if len(key) > 1 and yes_or_no(key) is not None:
            return mark_yes_or_no(key, text, question)
        if readings := read_key(key, question, rubric.unit or rubric.form_unit):
            return best_mark(mark_value(reading, text, rubric) for reading in readings)
        return mark_words(key, text, question)
    except Undecided as undecided:
        return Mark(unsure(str(undecided)))
