"""Finds the other values of a text that could as well be its final answer."""

import re

from lookaway.grading.prose.boxes import read_clause
from lookaway.grading.prose.clauses import Clause, Role
from lookaway.grading.prose.endings import may_change_the_answer
from lookaway.grading.prose.sentences import Statement
from lookaway.grading.text.vocabulary import WORD, forms_in, is_doubt, is_english, is_listed
from lookaway.grading.values.kinds import Amount, Guide, Named, Value, leaves, unnamed
from lookaway.grading.values.questions import asked_variable, asking_sentence, is_quoted
from lookaway.grading.values.working import is_unfinished

Read = tuple[Clause, Statement]


def is_finished(value: Value) -> bool:
    amounts = (leaf.formula for leaf in leaves(value) if isinstance(leaf, Amount))
    return all(formula.is_number and not is_unfinished(formula.tree) for formula in amounts)


def _is_bare(statement: Statement) -> bool:
    """It states a finished value, about nothing in particular."""
    words = WORD.findall(statement.subject)
    is_about_nothing = all(is_listed(word, "small_words", "fillers", "links") for word in words)
    is_calculation = "=" in statement.text or re.search(r"\d", statement.subject)
    return is_about_nothing and not is_calculation and is_finished(statement.value)


def is_rival(previous: Read, final: Read, guide: Guide) -> bool:
    """Whether the value before the last is more than a step towards it."""
    (earlier_clause, earlier), (clause, last) = previous, final
    is_conclusion = clause.role == Role.CONCLUSION
    if clause.is_marked:
        is_second_box = earlier_clause.is_marked and "⟦" in clause.text
        return is_second_box and not is_conclusion and _is_bare(earlier)
    if _is_bare(earlier):
        is_alike = isinstance(earlier.value, Amount | type(unnamed(last.value)))
        return is_alike and not (is_conclusion and is_quoted(earlier.text, guide.question))
    if not (earlier.name and is_finished(earlier.value)):
        return False
    wanted = (
        guide.key.name.lower() if isinstance(guide.key, Named) else asked_variable(guide.question)
    )
    if not last.name:  # The last line may be a check that does not say so.
        return ("=" in last.text and not last.subject) or (
            earlier.name == wanted and not is_conclusion
        )
    asking = forms_in(asking_sentence(guide.question)) - {"a", "i"}
    is_the_one_asked_for = last.name in asking | {wanted} and earlier.name not in asking | {wanted}
    return last.text.count("=") == 1 and not is_conclusion and not is_the_one_asked_for


def later_rivals(final: Statement, after: list[Clause], guide: Guide) -> list[Statement]:
    """After a marked answer, an explanation changes nothing, and a bare new value does."""
    rivals = []
    for clause in after:
        if statement := read_clause(clause.text, guide):
            is_last_word = clause is after[-1] and clause.role == Role.CONCLUSION
            has_its_name = statement.name is not None and statement.name == final.name
            if is_last_word or has_its_name or _is_bare(statement):
                rivals.append(statement)
        elif clause.role == Role.OBJECTION or _may_be_a_correction(clause.text):
            raise may_change_the_answer(clause)
    return rivals


def _may_be_a_correction(text: str) -> bool:
    """As "Nein, 15" and "Maybe 15" are."""
    words = WORD.findall(text)
    return len(words) < 5 and any(is_doubt(w) or (len(w) > 3 and not is_english(w)) for w in words)
