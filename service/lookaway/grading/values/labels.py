"""Accounts for the words after a value, such as "apples left" or "north"."""

import re

from lookaway.grading.text.vocabulary import (
    WORD,
    families,
    find,
    is_doubt,
    is_english,
    is_listed,
    is_plural,
    lemma,
    listed,
)
from lookaway.grading.values.formulas import FUNCTION
from lookaway.grading.values.kinds import Guide

_BEFORE_A_NOUN = {"of", "per", "a", "an", "each", "the", "in", "for", "on", "to", "at", "from"}
_FAMILIES = families("directions") + families("bearings")
_DIRECTIONS = {word for family in _FAMILIES for side in family for word in side}


def read_labels(text: str, guide: Guide, *, is_one: bool) -> tuple[str, ...] | None:
    """None unless each word only says what the value counts, or gives it a direction."""
    text = re.sub(r"(?<=[a-z] )(?:out|in (?:the|a) [a-z]+) of \d+$|^/(?=[a-z]{3})", "", text)
    if re.search(r"[^\w\s,.'\"$£€%°-]|(?<![a-z])-|^and ", text) or find("rejections", text):
        return None
    continues_the_value = re.match(r"\W*(?:(?:to|by|of|in|a|r) )?\W*\d", text)
    if continues_the_value or not _numbers(text) <= _numbers(guide.question):
        return None
    words = WORD.findall(text)
    if all(_is_accounted_for(words, index, guide, is_one) for index in range(len(words))):
        return tuple(word.lower() for word in words)
    return None


def _numbers(text: str) -> set[float]:
    return set(map(float, re.findall(r"\d+(?:\.\d+)?", text)))


def _is_accounted_for(words: list[str], index: int, guide: Guide, is_one: bool) -> bool:
    word = words[index].lower()
    if word == "or" or re.fullmatch(FUNCTION, word):
        return False
    is_word = index > 0 or len(word) > 4 or (len(word) > 2 and (guide.key or is_english(word)))
    is_the_problems = bool(is_word and {word, lemma(word)} & guide.words)
    if word == "than":  # "5 more than Ann", to "How many more?"
        return index > 0 and words[index - 1].lower() in guide.question.lower().split()
    if is_doubt(word) or word in listed("modifiers"):
        return is_the_problems and (index > 0 or word == "times")
    if is_the_problems or word in listed("small_words"):
        return True
    # "12 is what Tom got" is a sentence of its own, and no label.
    return lemma(words[0]) != "be" and _describes(words, index, is_one)


def _describes(words: list[str], index: int, is_one: bool) -> bool:
    word = words[index]
    if {word.lower(), lemma(word)} & _DIRECTIONS or is_listed(word, "descriptions", "measures"):
        return True
    if index > 0 and word.istitle():  # A name.
        return True
    is_noun = is_one or (index > 0 and words[index - 1].lower() in _BEFORE_A_NOUN)
    leads_to_a_plural = any(map(is_plural, words[index : index + 3]))
    return len(word) > 2 and is_english(word) and (is_noun or leads_to_a_plural)
