"""Reads the final answer of a text, where the key is a value."""

import re
from dataclasses import dataclass, replace

from lookaway.grading import Undecided
from lookaway.grading.prose.boxes import read_clause
from lookaway.grading.prose.clauses import Role, split_clauses
from lookaway.grading.prose.endings import Ending, find_ending
from lookaway.grading.prose.gathering import gathered
from lookaway.grading.prose.rivals import is_rival, later_rivals
from lookaway.grading.prose.sentences import Statement
from lookaway.grading.text.notation import unboxed
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.text.vocabulary import WORD
from lookaway.grading.values.kinds import Date, Guide, Several
from lookaway.grading.values.questions import is_quoted

_NEARBY = 12
"""Clauses on each side of the final one that are read."""
_VALUE_IN_WORDS = re.compile(
    r"\d(?!\d*(?:st|nd|rd|th)\b)|[π√∞]|\b(?:sin|cos|tan|ln|log)[a-z]?\b"
    r"|\b(?:pi|noon|midday|midnight|reals?)\b"
)
_EXPLAINS = re.compile(r"(?i)(?:it|this|that) is the\b|i (?:just )?(?:\w+ed|did|took)\b")


@dataclass(frozen=True)
class FinalAnswer:
    statement: Statement
    rivals: list[Statement]
    """Others that could as well be the final answer."""
    earlier: list[Statement]
    """Others that the text states, if it is unclear which is its conclusion."""


def read_final_answer(text: str, guide: Guide) -> FinalAnswer:
    """Raises Undecided if none is found and understood."""
    if not (ending := find_ending(split_clauses(text), lambda clause: _has_value(clause, guide))):
        raise Undecided("I found no value in the answer.")
    ending = _without_unlabelled_check(_past_a_heading(ending, guide), guide)
    clause = ending.final
    final = read_clause(clause.text, guide) or _stated_first(ending, guide)
    if not final:
        raise Undecided(f'I did not understand all of "{unboxed(clause.text)[:200]}".')
    # A marked answer can be rivalled or continued only by others that are marked.
    nearby = [each for each in ending.before[-_NEARBY:] if each.is_marked or not clause.is_marked]
    before = [(each, read_clause(each.text, guide)) for each in nearby]
    earlier = [
        each for _, each in before if each and _may_be_the_answer(each, final, ending, guide)
    ]
    if isinstance(guide.expected, Several):
        final, before = gathered(final, before, ending, guide.expected), []
    rivals = later_rivals(final, ending.after[-_NEARBY:], guide)
    for previous_clause, previous in before[-1:]:
        if previous and is_rival((previous_clause, previous), (clause, final), guide):
            rivals.append(previous)
    return FinalAnswer(final, rivals, earlier)


def _may_be_the_answer(earlier: Statement, final: Statement, ending: Ending, guide: Guide) -> bool:
    """Not if the last is marked, gives the same name a new value, or is worked out from it."""
    if ending.final.is_marked or (earlier.name and earlier.name == final.name):
        return False
    if "=" not in earlier.text or earlier.name:
        return bool(final.subject) or "=" in final.text
    # 42 + 58 = 100 only checks 100 - 58 = 42.
    result = final.text.rpartition("=")[2].strip()
    return is_quoted(result, re.sub(r"[-+*/÷x=]", ", ", f"{guide.question} {earlier.text}"))


def _has_value(text: str, guide: Guide) -> bool:
    if re.search(r"[\d=π√∞⟦<>≤≥]", text) or _VALUE_IN_WORDS.search(digits := in_digits(text)):
        return True
    # An ordinal is a value only in a date, or nearly alone.
    if digits != text and (isinstance(guide.expected, Date) or len(text.split()) < 3):
        return True
    words = [word for word in WORD.findall(text) if word not in ("I", "a", "A")]
    is_one_letter = re.fullmatch(r"(?!I)\(?[a-zA-Z]\)?[.!?]*", text)
    return bool(is_one_letter) or any(set(word.lower()) <= guide.variables for word in words)


def _past_a_heading(ending: Ending, guide: Guide) -> Ending:
    """A marker may stand over the working, or over a list with an item on each line."""
    if not ending.after or "⟦" in ending.final.text:
        return ending
    first = read_clause(ending.final.text, guide)
    is_an_item = (
        isinstance(guide.expected, Several) and first and not isinstance(first.value, Several)
    )
    if not (is_an_item or re.match(r"[^=]*\d[^=]*=", ending.final.text)):
        return ending
    before = [*ending.before, ending.final, *ending.after[:-1]]
    return replace(ending, before=before, final=ending.after[-1], after=[])


def _without_unlabelled_check(ending: Ending, guide: Guide) -> Ending:
    """After x = 4, 2 × 4 + 3 = 11 is a check if an equation with a variable ended in = 11."""
    check = re.fullmatch(r"[-+*/÷^()x. \d]+= ?(-?[\d.]*\d)[ .✓]*", ending.final.text)
    if ending.final.is_marked or not (check and ending.before):
        return ending
    *before, solved = ending.before
    equation = rf"(?:[a-z] ?[-+*/^][^=\n]*|\d[a-z] ?)= ?{re.escape(check[1])}(?![\d/])"
    earlier = "\n".join([guide.question, *(clause.text for clause in before[-_NEARBY:])])
    if re.match("[a-z] ?=", solved.text) and re.search(equation, earlier):
        return replace(ending, before=before, final=solved)
    return ending


def _stated_first(ending: Ending, guide: Guide) -> Statement | None:
    """The 12 of "It is 12. I multiplied 3 by 4", where all that follows only explains it."""
    first, *rest = clauses = [*ending.before, ending.final]
    if not rest or ending.final.is_marked or any("=" in clause.text for clause in clauses):
        return None
    only_explains = all(
        each.role == Role.PLAIN and _EXPLAINS.match(each.text) and not read_clause(each.text, guide)
        for each in rest
    )
    return read_clause(first.text, guide) if only_explains else None
