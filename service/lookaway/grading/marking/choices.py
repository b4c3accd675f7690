"""Marks a multiple-choice answer, given by its letter, by its text, or by both."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lookaway.grading import Undecided
from lookaway.grading.comparing.findings import Finding, differs, unsure
from lookaway.grading.marking.marks import Mark, no_answer
from lookaway.grading.marking.options import Options
from lookaway.grading.prose.clauses import Clause, Role, split_clauses
from lookaway.grading.prose.endings import find_ending
from lookaway.grading.prose.letters import Picked, names_a_letter
from lookaway.grading.text.brackets import inside
from lookaway.grading.text.notation import unboxed
from lookaway.grading.text.vocabulary import WORD, find, has_doubt

_WORKING = (Role.PLAIN, Role.CONCLUSION)


@dataclass(frozen=True)
class ChoiceKey:
    letters: str
    options: Options
    is_ordered: bool
    mark_open_answer: Callable[[str, str], Mark]

    def mark(self, text: str) -> Mark:
        clauses = split_clauses(text)
        stated = clauses[-1].text if clauses and clauses[-1].is_marked else text
        if letter := self.options.named_by_text(stated):
            return self._verdict(letter, unboxed(stated).strip(" ."))
        # Several letters may each have a line.
        whole = self.options.picked(text) if len(self.letters) > 1 else None
        picked = whole if whole and len(whole.letters) > 1 else self._final_pick(clauses)
        if not picked:
            return self._mark_by_value(text)
        self._require_agreement(picked)
        if picked.is_hedged:
            return Mark(differs("It offers several choices."), " or ".join(picked.letters))
        return self._verdict(picked.letters, ", ".join(picked.letters))

    def _final_pick(self, clauses: list[Clause]) -> Picked | None:
        """None if the answer is not given by letter."""
        options = self.options
        marked = [clause.text for clause in clauses if clause.is_marked and clause.text]
        if marked and not options.picked(marked[-1]):
            return None
        ending = find_ending(
            clauses, lambda text: bool(options.picked(text) or options.with_text(text))
        )
        stated = [*ending.before, ending.final, *ending.after] if ending else []
        picks = [(clause, pick) for clause in stated if (pick := options.picked(clause.text))]
        if not (ending and picks):
            return None
        final, picked = next((each for each in picks if each[0] is ending.final), picks[-1])
        following = clauses[next(n for n, clause in enumerate(clauses) if clause is final) + 1 :]
        goes_on = any(re.search(r"\d", c.text) and c.role in _WORKING for c in following[1:])
        if goes_on and not final.is_marked and final is not clauses[0]:
            return None  # A letter in the middle of the working is more likely a point's name.
        position = next(index for index, clause in enumerate(stated) if clause is final)
        if final.is_marked:
            # Going through the other choices afterwards takes nothing back.
            rivals = [c for c in ending.after if c.role != Role.PLAIN or len(c.text) < 5]
        else:
            rivals = stated[:position] if final.role != Role.CONCLUSION else []
        if any(
            (rival := options.picked(c.text)) and rival.letters != picked.letters for c in rivals
        ):
            raise Undecided("It names several choices, and I could not tell which is the answer.")
        for clause in stated[position + 1 : position + 2]:
            if not options.picked(clause.text):  # "B. No."
                self._require_agreement(Picked(picked.letters, clause.text))
        return picked

    def _require_agreement(self, picked: Picked) -> None:
        """What stands with a letter must not point to another choice."""
        options, text = self.options, picked.description.strip(" .,:;-")
        own = options.texts.get(picked.letters, "")
        if not options.with_text(text):
            text = re.sub(r"^not \(?[A-Z]\)?$|^i think$", "", inside(text) or text)
        quotes_it = len(own) > 12 and own.casefold().rstrip(".") in text.casefold()
        if not text or quotes_it or picked.letters in options.with_text(text):
            return
        opening = " ".join(WORD.findall(text)[:2])
        is_doubted = re.match(r"(?i)(?:or|maybe|not|wrong)\b", text) or (
            options.texts and (has_doubt(opening) or find("rejections", text))
        )
        if is_doubted or names_a_letter(text, options.letters):
            raise Undecided("The words after its letter put that letter in doubt.")
        verdict = options.mark_value(own, text).finding.verdict if own else "correct"
        if verdict == "incorrect" or (verdict == "undecided" and options.with_value(text)):
            raise Undecided(f'It gives the letter {picked.letters} with "{text}", another value.')

    def _mark_by_value(self, text: str) -> Mark:
        options = self.options
        if self.letters not in options.texts:
            why = "The key is a letter, and I found none."
            fix = "" if options.texts else " Give the `choices`."
            return no_answer(text, why + fix, options.question)
        own = self.mark_open_answer(options.texts[self.letters], text)
        matching = options.with_value(text)
        if len({options.texts[letter] for letter in matching}) > 1:
            return Mark(unsure("It fits several choices."), own.read)
        if matching and self.letters not in matching:
            return self._verdict(matching[0], own.read or options.texts[matching[0]])
        return own

    def _verdict(self, letters: str, read: str) -> Mark:
        texts, wanted = self.options.texts, ", ".join(self.letters)
        # A key that is not in the alphabet's order is in an order that matters.
        is_ordered = self.is_ordered or sorted(self.letters) != list(self.letters)
        has_the_same_text = texts.get(letters, letters) == texts.get(self.letters, self.letters)
        if has_the_same_text or (not is_ordered and set(letters) == set(self.letters)):
            return Mark(Finding("correct", f"It is choice {wanted}, as the key is."), read)
        if set(letters) == set(self.letters) and not self.is_ordered:
            return Mark(unsure("It has the key's letters in another order."), read)
        return Mark(differs(f"It is choice {', '.join(letters)}, and the key is {wanted}."), read)
