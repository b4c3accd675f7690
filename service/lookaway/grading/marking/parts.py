"""Marks an answer against a key with labelled parts, such as "a) 3 b) 5"."""

from collections.abc import Callable

from lookaway.grading.comparing.findings import differs, of_parts
from lookaway.grading.marking.marks import Mark, no_answer
from lookaway.grading.prose.parts import answer_parts


def mark_parts(keys: dict[str, str], text: str, mark: Callable[[str, str, str], Mark]) -> Mark:
    """`mark` takes a part's label, key and answer."""
    if (answers := answer_parts(list(keys), text)) is None:
        return no_answer(text, "I could not tell which part each value is for.")
    missing = Mark(differs("This part is missing."))
    marks = {
        label: mark(label, key, answers[label]) if label in answers else missing
        for label, key in keys.items()
    }
    read = " ".join(f"{label}) {each.read}" for label, each in marks.items() if each.read)
    return Mark(of_parts({label: each.explained for label, each in marks.items()}), read or None)
