"""Compares the words beside two amounts: "$15 profit" is not "$15 loss"."""

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure, worst
from lookaway.grading.comparing.topics import compare_topics
from lookaway.grading.text.vocabulary import (
    Family,
    families,
    forms_in,
    is_listed,
    lemma,
    meanings,
)
from lookaway.grading.values.kinds import Amount, Guide

_SENSES = families("directions") + families("bearings")
_SENSE_WORDS = {word for family in _SENSES for side in family for word in side}


def has_direction(amount: Amount) -> bool:
    return any(meanings(family, amount.words) for family in families("directions"))


def compare_labels(key: Amount, given: Amount, guide: Guide) -> Finding:
    if not (key.labels or key.subject or given.labels or given.subject):
        return SAME
    senses = [_compare_senses(family, key, given, guide.question) for family in _SENSES]
    return worst([*senses, compare_topics(key, given, guide), _compare_nouns(key, given, guide)])


def _compare_senses(family: Family, key: Amount, given: Amount, question: str) -> Finding:
    ours, theirs = meanings(family, key.words), meanings(family, given.words)
    if not (ours or theirs):
        return SAME
    asked = meanings(family, forms_in(question))
    if ours and theirs and not ours & theirs:
        return differs("Its words give the opposite sense to the key's.")
    if ours == theirs and _in_order(family, key) != _in_order(family, given) and len(ours) > 1:
        return unsure("It has the key's directions in another order.")
    if ours and ours not in (theirs, asked) and key.labels != ("left",):
        return unsure("The key gives a direction in words, and the answer does not.")
    is_negative = family in families("directions") and _is_about_the_amount(given, family[1])
    if not ours and is_negative and asked != {1}:
        return unsure("Its words may make it a negative amount.")
    return SAME


def _in_order(family: Family, amount: Amount) -> list[set[int]]:
    return [found for word in amount.labels if (found := meanings(family, forms_in(word)))]


def _is_about_the_amount(amount: Amount, words: frozenset[str]) -> bool:
    """As in "a loss of 5" and "5 below", but not in "the smaller number is 5"."""
    before = [word for word in amount.subject[-3:] if not word.endswith("er")]
    return bool(forms_in(" ".join([*before, *amount.labels])) & words)


def _compare_nouns(key: Amount, given: Amount, guide: Guide) -> Finding:
    ours, theirs = _nouns(key), _nouns(given)
    is_missing = ours - given.words
    if ours and theirs - key.words - (set() if is_missing else guide.words):
        return unsure("It counts something that the key names differently.")
    if is_missing and given.unit is not None and key.unit is None:
        return unsure("It has a unit that the key does not have.")
    if theirs - guide.words and given.unit is None and key.unit is not None:
        return unsure("It has a word where the key has a unit.")
    return SAME


def _nouns(amount: Amount) -> set[str]:
    return {lemma(w) for w in amount.labels if not is_listed(w, "small_words")} - _SENSE_WORDS
