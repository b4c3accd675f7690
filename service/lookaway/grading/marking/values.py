"""Marks an answer against a key that is a value."""

import re
from dataclasses import replace

from lookaway.grading import Undecided
from lookaway.grading.comparing.demands import judge_form
from lookaway.grading.comparing.findings import Finding, Rules, best, differs, unsure
from lookaway.grading.comparing.numbers import ROUNDED
from lookaway.grading.comparing.occurrences import numbers_in
from lookaway.grading.comparing.values import compare
from lookaway.grading.marking.doubts import other_readings, why_it_may_be_right
from lookaway.grading.marking.marks import Mark, no_answer
from lookaway.grading.prose.clauses import split_clauses
from lookaway.grading.prose.endings import gives_up
from lookaway.grading.prose.keys import Key
from lookaway.grading.prose.sentences import Statement, read_sentence
from lookaway.grading.prose.statements import FinalAnswer, read_final_answer
from lookaway.grading.schema import Rubric
from lookaway.grading.text.numerals import in_digits, with_decimal_points
from lookaway.grading.text.vocabulary import any_of, is_listed
from lookaway.grading.text.wording import stems, tokens
from lookaway.grading.values.kinds import Amount, Guide, Matrix, Ratio, Several
from lookaway.grading.values.questions import wants


def mark_value(key: Key, text: str, rubric: Rubric) -> Mark:
    guide = key.guide
    ordered = rubric.ordered
    if ordered is None and wants("an order", guide.question):
        ordered = True
    rules = Rules(guide, rubric.precision, rubric.tolerance, ordered)
    text = _in_full(text, guide)
    try:
        answer = read_final_answer(text, guide)
    except Undecided as undecided:
        if _denies(text, key, rules):
            return Mark(differs("It denies the key's value."), text)
        if _declines(text, key):
            return Mark(differs("It ends by saying that it has no answer."))
        return no_answer(text, str(undecided), guide.question)
    read = answer.statement.text
    has_no_choices = guide.question and not re.search(r"\bA[).:]", guide.question)
    if has_no_choices and not guide.variables and re.fullmatch(r"\([A-E]\)", read):
        return Mark(differs("It is a letter, and there are no choices."), read)
    return Mark(_judge(key, answer, text, rules, rubric.form), read)


def _in_full(text: str, guide: Guide) -> str:
    """A whole answer may be rows of numbers for a matrix, or "none" for 0."""
    if isinstance(guide.expected, Matrix) and re.fullmatch(r"[-\d./ ,]+(?:[;\n][-\d./ ,]+)+", text):
        return f"[{text.replace('\n', '; ')}]"
    return re.sub(r"(?i)^(?:none|nothing|nil)\W*$", "0", text)


def _denies(text: str, key: Key, rules: Rules) -> bool:
    """Whether the text is "not" and the key's value, and no more."""
    denial = re.fullmatch(rf"{any_of('negations')} ?(.+)", text)
    denied = read_sentence(denial[1], key.guide) if denial else None
    return denied is not None and compare(key.statement.value, denied.value, rules).is_correct


def _declines(text: str, key: Key) -> bool:
    """Whether working that never reaches the key's number ends in words such as "I give up"."""
    last, number = split_clauses(text)[-1:], key.statement.text
    is_declined = any(gives_up(clause) for clause in last)
    return (
        is_declined
        and number.isdigit()
        and number not in numbers_in(with_decimal_points(in_digits(text)))
    )


def _judge(key: Key, answer: FinalAnswer, text: str, rules: Rules, form: str | None) -> Finding:
    def is_right(statement: Statement) -> bool:
        return compare(key.statement.value, statement.value, rules).is_correct

    def in_form(statement: Statement) -> Finding:
        ways = _ways_written(statement, key)
        return best(judge_form(key.statement, each, form, key.guide.question) for each in ways)

    final = answer.statement
    finding = compare(key.statement.value, final.value, rules)
    for rival in answer.rivals:
        if is_right(rival) != finding.is_correct:
            return _either(rival)
    if finding.is_correct:
        if missing := _missing_words(key, text):
            return unsure(f'Its value is right, but it does not say "{missing}", as the key does.')
        finding = finding if (written := in_form(final)).is_correct else written
    elif finding is ROUNDED and (written := in_form(final)).verdict == "incorrect":
        return written
    elif finding.verdict == "incorrect":
        if other := next(filter(is_right, other_readings(final, key, text)), None):
            return unsure(f'It may be meant as "{other.text}".')
        if why := why_it_may_be_right(final, key, text):
            return unsure(why)
    if finding.verdict == "incorrect":
        for other in answer.earlier:
            if is_right(other) and in_form(other).is_correct:
                return _either(other)
    return finding


def _either(other: Statement) -> Finding:
    return unsure(f'It also gives "{other.text}", and either could be meant.')


def _missing_words(key: Key, text: str) -> str:
    """What the key says before its value, as in "Shop B is £2 cheaper", is part of it."""
    if isinstance(key.statement.value, Several) or not key.statement.subject:
        return ""
    found = stems(tokens(text))
    words = [word for word in stems(tokens(key.statement.subject)) if word.isalnum()]
    needed = [w for w in words if not is_listed(w, "small_words", "links", "fillers", "measures")]
    letters = re.findall(r"(?<= )[A-Z]\b", key.statement.subject)
    missing = [word for word in needed if word not in found]
    return " ".join(missing or [each for each in letters if not re.search(rf" {each}\b", text)])


def _ways_written(statement: Statement, key: Key) -> list[Statement]:
    """Of "1/2 or 0.5", either may have the right form."""
    value = statement.value
    if isinstance(value, Several) and isinstance(key.guide.expected, Amount | Ratio):
        return [replace(statement, value=item) for item in value.items]
    return [statement]
