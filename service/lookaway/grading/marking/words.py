"""Marks an answer against a key that is words."""

from lookaway.grading.comparing.findings import SAME, unsure
from lookaway.grading.comparing.words import WORDED_DIFFERENTLY, compare_words
from lookaway.grading.marking.marks import Mark, no_answer
from lookaway.grading.prose.clauses import Clause, Role, split_clauses
from lookaway.grading.prose.endings import find_ending
from lookaway.grading.text.notation import boxed, unboxed
from lookaway.grading.text.vocabulary import find, forms_in, listed
from lookaway.grading.text.wording import core, family_of, tokens
from lookaway.grading.values.kinds import Guide


def mark_words(key: str, text: str, question: str) -> Mark:
    if tokens(key) and tokens(key) == tokens(text):
        return Mark(SAME, unboxed(text))
    if find("no_answer", key):  # As in "not enough information".
        return Mark(WORDED_DIFFERENTLY)
    related = {word for side in family_of(core(key)) for each in side for word in each.split()}
    related = (related | set(core(key))) - listed("small_words") - {"no"}
    clauses = split_clauses(text)
    replies = _replies(clauses)
    ending = find_ending(clauses, lambda each: each in replies or bool(related & set(tokens(each))))
    if ending is None:
        return no_answer(text, WORDED_DIFFERENTLY.why, question)
    guide = Guide(question, forms_in(f"{question} {key}"))
    read, *others = (
        boxed(clause.text).strip(" .!")
        for clause in (ending.final, *(ending.after if ending.final.is_marked else ending.before))
    )
    finding = compare_words(key, read, guide)
    if finding.verdict == "undecided":
        return no_answer(text, finding.why, question)
    verdicts = {compare_words(key, other, guide).verdict for other in others}
    if verdicts - {finding.verdict, "undecided" if finding.is_correct else finding.verdict}:
        finding = unsure("It says several things, and I could not tell which is the answer.")
    return Mark(finding, read)


def _replies(clauses: list[Clause]) -> set[str]:
    """A word or two that stand alone or correct something are an answer, whatever they are."""
    return {
        clause.text
        for clause in clauses[:1] + clauses[-3:]
        if clause.is_marked
        or len(clauses) == 1
        or (0 < len(core(clause.text)) < 3 and clause.role in (Role.PLAIN, Role.CORRECTION))
    }
