"""Finds the clause on which a text's answer rests, after its corrections and without its checks."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lookaway.grading import Undecided
from lookaway.grading.prose.clauses import Clause, Role
from lookaway.grading.text.vocabulary import WORD, find, is_english, listed

_IS_A_SENTENCE = re.compile(r"(?i)(?:it|its|i|the|not|that)\b|\S+ \S+ \S")
_ABOUT_THE_ANSWER = re.compile(r"(?i)(?:no\W+)?(?:that|this|it|my|i|which)(?:'?s)?\b")
_ABOUT_OTHER_CHOICES = re.compile(r"\bothers?\b|\brest\b|\b[B-H]\b|\(A\)|^A is")


@dataclass(frozen=True)
class Ending:
    before: list[Clause]
    final: Clause
    after: list[Clause]
    """`before` and `after` hold only clauses that have a value."""
    is_corrected: bool


def find_ending(clauses: list[Clause], has_value: Callable[[str], bool]) -> Ending | None:
    """None if no clause has a value. Raises Undecided if the answer is put in doubt."""
    valued: list[Clause] = []
    talk: list[Clause] = []
    is_corrected = is_checking = False
    for clause in clauses:
        if clause.role == Role.CORRECTION and valued:
            valued, is_corrected, is_checking = [], True, False
        is_heading = clause.role == Role.REASON and clause.opens_sentence
        is_checking |= bool(valued) and (clause.role == Role.CHECK or is_heading)
        is_aside = clause.role in (Role.CHECK, Role.REASON)
        is_aside |= is_checking and _is_calculation(clause, valued)
        if (valued and is_aside and not clause.is_marked) or not has_value(clause.text):
            talk.append(clause)
        else:
            valued.append(clause)
            talk = []
    if not valued:
        if is_corrected:
            raise Undecided("The answer is taken back, and I found no other in its place.")
        return None
    if valued[-1].role == Role.OBJECTION and not _IS_A_SENTENCE.match(valued[-1].text):
        raise Undecided('I could not tell what "but" does to the answer.')  # "Anything but 5."
    last = max((n for n, clause in enumerate(valued) if clause.is_marked), default=len(valued) - 1)
    if talk and last == len(valued) - 1:
        for clause in talk[:2]:
            if _rejects(clause) or (clause is talk[0] and _is_a_scrap(clause)):
                raise may_change_the_answer(clause)
    if not valued[last].is_marked and (resignation := next(filter(gives_up, talk), None)):
        raise may_change_the_answer(resignation)
    return Ending(valued[:last], valued[last], valued[last + 1 :], is_corrected)


def may_change_the_answer(clause: Clause) -> Undecided:
    return Undecided(f'What follows the answer may change it: "{clause.text[:80]}".')


def _is_calculation(clause: Clause, earlier: list[Clause]) -> bool:
    """A new value for a name that had one is no part of a check."""
    name, equals, _ = clause.text.partition("=")
    had_a_value = any(each.text.startswith(f"{name}=") for each in earlier[-9:])
    return bool(equals) and not (name.strip().isalpha() and had_a_value)


def _rejects(clause: Clause) -> bool:
    """As "No." and "That is wrong." do, and "The others are wrong." does not."""
    words = WORD.findall(clause.text.lower())
    if clause.role == Role.REASON or _ABOUT_OTHER_CHOICES.search(clause.text):
        return False
    is_about_it = len(words) < 4 or _ABOUT_THE_ANSWER.match(clause.text)
    is_denial = words[:1] in (["no"], ["nope"], ["not"]) and len(words) < 3
    is_denial &= not find("no_answer", clause.text)
    return is_denial or bool(is_about_it and find("rejections", clause.text))


def gives_up(clause: Clause) -> bool:
    """Then what came before was only working. To be "not sure" of an answer is to give one."""
    return (find("no_answer", clause.text) or "not sure").lower() != "not sure"


def _is_a_scrap(clause: Clause) -> bool:
    """A few words such as "million" or "nein", which may belong to the answer."""
    words = WORD.findall(clause.text.lower())
    if clause.role in (Role.CHECK, Role.REASON) or find("no_answer", clause.text):
        return False
    is_short = len(words) < 5 and not re.search(r"[\d=|]", clause.text)
    return is_short and any(
        word in listed("modifiers") or not (is_english(word) or len(word) == 1) for word in words
    )
