"""A problem's choices, and which of them a text names."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_uppercase

from lookaway.grading import Undecided
from lookaway.grading.marking.marks import Mark
from lookaway.grading.prose.letters import Picked, picked_letters
from lookaway.grading.text.notation import unboxed
from lookaway.grading.text.vocabulary import forms_in
from lookaway.grading.values.kinds import Guide

_KEY_LETTERS = re.compile(
    r"(?:(?i:option|choice) )?(?:\(?[A-Ea-d]\)?\.?|[A-E](?:(?:[\s,&]| and )+[A-E])+)"
    r"|(?:\(?[A-Ea-e]\)|[A-E][.:] ).*"
)


def _tidy(text: str) -> str:
    return unboxed(text).strip(' .,:;-"').casefold()


@dataclass(frozen=True)
class Options:
    texts: dict[str, str]
    """By letter. Empty if only the key's letter is known."""
    question: str
    mark_value: Callable[[str, str], Mark]
    """Marks a text against a choice's text, in whatever form it is."""

    @property
    def letters(self) -> str:
        return "".join(self.texts) or ascii_uppercase[:8]

    def picked(self, text: str) -> Picked | None:
        both = re.fullmatch(r"\(([A-Z])\) (.+)", unboxed(text))
        if both and self.texts.get(both[1]) == both[2]:
            return Picked(both[1])
        return picked_letters(text, self.letters, Guide(self.question, forms_in(self.question)))

    def with_text(self, text: str) -> list[str]:
        return [letter for letter, own in self.texts.items() if _tidy(own) == _tidy(text)]

    def with_value(self, text: str) -> list[str]:
        marks = {letter: self.mark_value(own, text) for letter, own in self.texts.items()}
        return [letter for letter, mark in marks.items() if mark.finding.is_correct]

    def named_by_text(self, text: str) -> str | None:
        """The choice whose text this is. Where texts look like letters, only as it is written."""
        picked, written = self.picked(text), unboxed(text).strip(" .")
        if not picked or picked.description or len(picked.letters) > 1:
            return next(iter(self.with_text(text)), None)
        exact = [letter for letter, own in self.texts.items() if own == written]
        if exact and written.isupper() and len(written) == 1 and written not in exact:
            raise Undecided(
                f"{written} is one choice's letter and another's text. "
                f"Both are needed, as in ({exact[0]}) {written}."
            )
        return next(iter(exact), None)

    def key_letters(self, key: str) -> str | None:
        """None if the key is no choice. Without their texts, only A to E are taken for one."""
        picked = self.picked(key)
        if not self.texts:
            return picked.letters if picked and _KEY_LETTERS.fullmatch(key) else None
        if letters := self.named_by_text(key) or (picked and picked.letters):
            return letters
        if len(matching := self.with_value(key)) == 1:
            return matching[0]
        raise Undecided("The key is none of the choices.")
