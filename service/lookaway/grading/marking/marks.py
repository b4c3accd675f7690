"""A finding, with the text that it is about."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from lookaway.grading import Undecided
from lookaway.grading.comparing.findings import Finding, best, differs
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.text.vocabulary import find, is_listed

_MAY_ANSWER = re.compile(r"(?i)\b(?:but|however|maybe|think|guess|probably)\b|[⟦=]")


@dataclass(frozen=True)
class Mark:
    finding: Finding
    read: str | None = None
    """What was taken as the answer."""

    @property
    def explained(self) -> Finding:
        """With what was read, for a teacher."""
        if self.read is None:
            return self.finding
        return replace(self.finding, why=f'I read the answer as "{self.read}". {self.finding.why}')


def best_mark(marks: Iterable[Mark]) -> Mark:
    """Of the marks against keys that are all accepted."""
    by_finding = {mark.finding: mark for mark in marks}
    return by_finding[best(by_finding)]


def no_answer(text: str, why: str, question: str = "") -> Mark:
    """For a text in which no answer was read. It is incorrect only if it says that it has none."""
    is_blank = not re.search(r"[^\s?.\-⟦⟧]", text)
    is_excuse = (find("no_answer", text) or find("excuses", text)) and not _MAY_ANSWER.search(text)
    if is_blank or (is_excuse and not any(_offers_a_number(text, question))):
        return Mark(differs("No answer is given."))
    raise Undecided(why)


def _offers_a_number(text: str, question: str) -> Iterator[bool]:
    """As "No idea, 12?" does, and "I don't get question 12" does not."""
    for found in re.finditer(r"(?:([A-Za-z']+) )?(?<![\d.])(\d+)( [a-z])?", in_digits(text)):
        before = (found[1] or "").lower()
        is_reference = re.fullmatch(
            r"question|q|number|part|problem|figure|page|chapter|year|do|the", before
        )
        is_given = found[2] in re.findall(r"\d+", question) and not is_listed(before, "links")
        yield not (is_reference or (before and is_given))
