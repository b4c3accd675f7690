"""Reasons to leave undecided an answer that differs from the key as it was read."""

import re
from collections.abc import Iterator

from lookaway.grading.prose.keys import Key
from lookaway.grading.prose.sentences import Statement, read_sentence
from lookaway.grading.values.kinds import Relation, Several, Value, formulas_in, leaves
from lookaway.grading.values.questions import wants
from lookaway.grading.values.working import is_unfinished

_LOOSE_NOTATIONS = [
    (r"(?<![\d.,])([1-9]\d{0,2})\.(\d{3})(?![\d.,])", r"\1\2"),  # 1.200 for 1200
    (r"(?<![\d.,])([1-9]\d{0,2}),(\d{3})(?![\d.,])", r"\1.\2"),  # 1,200 for 1.2
    (r"^(\d+)\*(\d+)(?![\d^])", r"\1.\2"),  # 3·5
    (r"(?<=[x*] 10)(?=-\d)|(?<=[x*]10)(?=-\d)", "^"),  # 3.2 x 10-4
    (r"^- ", ""),  # Answer - 7
    (r"/(\d*[a-zπ√][a-z\d]*(?:\^\d+)?)", r"/(\1)"),  # 1/2x
    (r"\^(-?\d*[a-z](?:[-+]\d+)?|-?\d+/\d+)", r"^(\1)"),  # e^2x and x^1/2
    (r"(√) ?(\d+[a-z])", r"\1(\2)"),  # √2x
    (r"(?<=[a-z])(\d)\b", r"^\1"),  # 3x2
    (r"(?<=[\d)])x(?=[a-z(])", "*"),  # 3xn
    (r"log(?!_)", "ln"),
    (r"ln", "log"),
    (r"^(third|[a-z]+th)$", r"a \1"),
    (r"(?<=\d) (?:halves|quarters|thirds|\w+ths|hundreds|thousands)\b", ""),  # As things counted
]
_SCALES = {"dozen", "hundred", "thousand", "million", "billion"}


def other_readings(statement: Statement, key: Key, answer: str) -> Iterator[Statement]:
    """What a notation may mean to someone who types it loosely, or comes from elsewhere."""
    # "3 million" is 3 to a question that asks how many millions.
    scales = [(f" {scale}s?", "") for scale in key.guide.words & _SCALES]
    texts = [re.sub(old, new, statement.text) for old, new in _LOOSE_NOTATIONS + scales]
    if re.fullmatch(r"\d\d?", statement.text) and f"{statement.text}!" in answer:
        texts.append(f"({statement.text}!)")
    if re.fullmatch(r"\d+\. \d+", answer):
        texts.append(answer.replace(" ", ""))
    if "\n" in answer and len(answer) < 60:  # One value may be spread over its lines.
        texts.append(answer.replace("\n", ", "))
    for text in texts:
        if text != statement.text and (other := read_sentence(text, key.guide)):
            yield other


def why_it_may_be_right(statement: Statement, key: Key, answer: str) -> str | None:
    wanted, question = key.statement, key.guide.question
    bounds = re.fullmatch(r"([\d.]+) ?([-±]) ?([\d.]+)", wanted.text)
    if bounds and _is_within(bounds, statement.text):
        return "The key may be a range. Give one value and a `tolerance`."
    if (
        re.fullmatch(r"[\d./]+ or [\d./]+", wanted.text)
        and answer in wanted.text.split()
        and not wants("a set", question)
    ):
        return "The key may accept either value. If so, give its values as a list of keys."
    is_its_number = re.fullmatch(rf"{re.escape(statement.text)} [a-zA-Z]{{2,}}", wanted.text)
    if is_its_number and key.guide.variables:
        return "The letters in the key may be a unit that I do not know."
    value = statement.value
    if not all(formula.is_number for formula in formulas_in(wanted.value)) or _is_unsettled(value):
        return None
    count, wanted_count = (len(list(leaves(each))) for each in (value, wanted.value))
    is_calculation = any(is_unfinished(formula.tree) for formula in formulas_in(value))
    is_punctuated = re.fullmatch(r"[\d.]+(?:[-+.,&/ ]+\d+)+", statement.text) and (
        is_calculation or count != wanted_count
    )
    if is_punctuated and _digits(statement.text) == _digits(wanted.text):
        return "It has the key's digits, in a notation that I do not know."
    if not _numbers(wanted.text) <= _numbers(answer):
        return None
    others = _numbers(statement.text) - _numbers(wanted.text)
    is_beside = _numbers(wanted.text) <= _numbers(statement.text) and others
    if is_beside and others <= _numbers(question):
        return "It repeats numbers from the question beside the key's."
    if count != wanted_count and (is_calculation or _numbers(answer) > _numbers(statement.text)):
        return "It has the key's values, but I could not tell that they are its answer."
    return None


def _is_unsettled(value: Value) -> bool:
    """As a hedge is, and an equation that is not solved."""
    return isinstance(value, Relation) or (
        isinstance(value, Several) and value.kind == "alternatives"
    )


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text))


def _is_within(bounds: re.Match[str], text: str) -> bool:
    if not re.fullmatch(r"\d+(?:\.\d+)?", text):
        return False
    first, second = float(bounds[1]), float(bounds[3])
    return (
        abs(float(text) - first) <= second if bounds[2] == "±" else first <= float(text) <= second
    )
