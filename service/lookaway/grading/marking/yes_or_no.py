"""Marks an answer against a key that is yes, no, true or false, perhaps with more after it."""

import re

from lookaway.grading.comparing.findings import SAME, differs, unsure
from lookaway.grading.marking.marks import Mark, no_answer
from lookaway.grading.prose.clauses import split_clauses
from lookaway.grading.prose.endings import find_ending
from lookaway.grading.text.notation import unboxed
from lookaway.grading.text.vocabulary import families, find, has_doubt, is_listed
from lookaway.grading.text.wording import meaning, stems, tokens

_YES_OR_NO = families("words")[0]
_OPENING = re.compile(
    r"(?:i think )?(?:i'd say |it is |it'?s |that is |that'?s |the statement is )?(\w\w+|\w$)"
    r"(?:[,:;(.!]| -| (?:it|its|they|he|she|there|the|that|this|as|because|\d+)\b|$)"
)


def yes_or_no(clause: str) -> int | None:
    """0 for "yes" and 1 for "No, it is odd". None for "no idea"."""
    clause = re.sub(r"\bnot true\b", "false", unboxed(clause).casefold().strip(' .!"'))
    found = _OPENING.match(clause)
    return meaning(_YES_OR_NO, (found[1],)) if found else None


def _contradicts_itself(clause: str, question: str) -> bool:
    """As "No, it is prime" does, to "Is 51 prime?"."""
    words = {stem for stem in stems(tokens(clause)[1:]) if not is_listed(stem, "small_words")}
    repeats_it = bool(words) and words <= set(stems(tokens(question)))
    if yes_or_no(clause) == 0:
        return bool(find("rejections", clause))
    return repeats_it and not has_doubt(clause.partition(" ")[2])


def mark_yes_or_no(key: str, text: str, question: str) -> Mark:
    ending = find_ending(split_clauses(text), lambda clause: yes_or_no(clause) is not None)
    if ending is None:
        return no_answer(text, "I found no plain yes or no in the answer.")
    final, read = ending.final, unboxed(ending.final.text)
    others = ending.after if final.is_marked else ending.before
    sides = {yes_or_no(clause.text) for clause in (final, *others)}
    closing = re.search(r"(?i)(?<!not)(?<!n't)\W+(?:yes|no|true|false)\W*$", read)
    sides |= {yes_or_no(closing[0].strip(" ,/"))} - {None} if closing else set()
    if len(sides) > 1 or find("no_answer", read) or _contradicts_itself(read, question):
        return Mark(unsure("It says more than a plain yes or no."), read)
    if sides != {yes_or_no(key)}:
        return Mark(differs("It says the opposite of the key."), read)
    if len(tokens(key)) > 1 and tokens(key) != tokens(text):
        return Mark(unsure("Its yes or no is right. I could not compare the rest."), read)
    return Mark(SAME, read)
