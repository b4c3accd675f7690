"""Reads a key, and makes from it the guide by which answers are read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from lookaway.grading.prose.clauses import split_clauses
from lookaway.grading.prose.sentences import Statement, read_sentence
from lookaway.grading.text.notation import plain, unboxed
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.text.vocabulary import forms_in, is_listed
from lookaway.grading.values.kinds import Amount, Guide, Named, Several, Value, formulas_in
from lookaway.grading.values.questions import asked_unit
from lookaway.grading.values.times import read_time
from lookaway.grading.values.units import CURRENCY, Unit, read_unit

_BESIDE_AN_OPERATOR = re.compile(
    r"(?:(?<=[-+*=(])|(?<=[-+*=] ))\d*([a-z])\b(?![/'])|(?<![a-zA-Z'/])([a-z])(?= ?[+*=]| - )"
)
_MARK_SCHEME_NOTE = re.compile(
    r"(?i)(?:,? [(\[]?(?:oe|cao|or equivalent|\d marks?(?=[)\]]))[)\]]?)+$"
)


@dataclass(frozen=True)
class Key:
    statement: Statement
    guide: Guide


def stated_key(key: str) -> str:
    """A key may be a whole solution that marks its answer, or carry a mark scheme's note."""
    key = plain(key)
    boxes = list(dict.fromkeys(re.findall("⟦([^⟦⟧]+)⟧", key)))
    clauses = split_clauses(key)
    if len(boxes) > 1 or (boxes and len(key) > len(boxes[0]) + 20):
        key = ", ".join(boxes)
    elif clauses and clauses[-1].is_marked and not re.match(r"(?i)(?:yes|no)\b", key):
        key = clauses[-1].text
    return _MARK_SCHEME_NOTE.sub("", unboxed(key))


@lru_cache(1024)
def read_key(text: str, question: str, unit: str | None) -> tuple[Key, ...]:
    """Its readings, any of which an answer may match. Words have none."""
    asked = frozenset("".join(found) for found in _BESIDE_AN_OPERATOR.findall(question))
    words = forms_in(f"{question} {text} {unit or ''}")
    guide = Guide(question, words, variables=asked, unit=_unit_of(unit, question))
    if _is_a_word(text, guide):
        return ()
    keys = []
    for spelling in _spellings(text):
        statement = read_sentence(spelling, guide)
        if not statement or _is_more_than_its_value(statement):
            continue
        value = _with_names(statement.value)
        own = frozenset().union(*(formula.letters for formula in formulas_in(value)))
        answers = replace(guide, key=value, variables=own | asked - set("mgshl"))
        keys.append(Key(replace(statement, value=value), answers))
    return tuple(keys)


def _is_a_word(text: str, guide: Guide) -> bool:
    """XIV and ABC are no products."""
    is_letters = re.fullmatch(r"(?!Pi$)[A-Z][a-zA-Z]+|[a-z]{3,}", text)
    is_a_place = re.fullmatch(r"(?i)(?:one|ten|hundred|thousand|million)(?:th)?s", text)
    is_no_value = is_letters and in_digits(text) == text and not read_time(text, guide)
    return bool(is_a_place or is_no_value)


def _is_more_than_its_value(statement: Statement) -> bool:
    """As "centre (2, 3), radius 5" and "it is x" are."""
    if isinstance(statement.value, Several) or not statement.subject:
        return False
    return bool(re.search(r"\d", statement.subject)) or not re.search(r"\d", statement.text)


def _spellings(text: str) -> Iterator[str]:
    yield text
    if re.match(r"-?[1-9]\d*,\d\d?(?:$| or| and)", text):  # 2,5 is a number or a list.
        yield text.replace(",", ", ")
    if re.fullmatch(r"[\d.,]+ pounds?", text):
        yield f"£{text.split()[0]}"


def _with_names(value: Value) -> Value:
    """In "Ann: 15, Ben: 25", the words before each value are its name."""
    if not isinstance(value, Several):
        return value
    named = {}
    for item in value.items:
        if isinstance(item, Amount):
            words = [w for w in item.subject if len(w) == 1 or not is_listed(w, "links", "fillers")]
            named[" ".join(words)] = replace(item, subject=())
    if "" in named or len(named) < len(value.items):
        return value
    return replace(value, items=tuple(map(Named, named, named.values())))


def _unit_of(unit: str | None, question: str) -> Unit:
    if unit:
        return read_unit(re.sub(rf"^({CURRENCY}),", r"\1", unit))[0]
    asked = asked_unit(question)
    return asked[1] if asked else None
