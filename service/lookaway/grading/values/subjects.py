"""Accounts for the words before a value, such as "each friend gets" or "I think it is"."""

import re
from collections.abc import Iterator

from lookaway.grading.text.vocabulary import (
    WORD,
    any_of,
    families,
    find,
    forms_in,
    is_doubt,
    is_english,
    is_listed,
    is_proper_name,
    lemma,
    listed,
)
from lookaway.grading.values.kinds import Guide

_TOKEN = re.compile(rf"{WORD.pattern}|\d+(?:[.,:]\d+)*|\S")
_SOMEONE_ELSES = re.compile(r"(?i)\bmy (?!answer|final|guess|result|solution|total)")
_A_REFERENCE = re.compile(r"(?i)(?<!to the )\b(?:question|page) (?:number )?is\b")
_AN_UNKNOWN = re.compile(r"(?:\d+[a-z]|\d*[a-z] ?[-+*/^] ?\w+) (?:is|equals) ")
"""As in "2x is 4"."""
_CHANGES = {word for family in families("directions")[:2] for side in family for word in side}


def value_starts(text: str, guide: Guide) -> Iterator[int]:
    """The places where a value may begin: after harmless words that end in a link such as "is"."""
    is_open, previous = True, ""
    for token in _TOKEN.finditer(text):
        word, before, after = token[0].lower(), text[: token.start()], text[token.end() :]
        if is_open and not before[-1:].isalnum() and is_harmless(before, guide):
            yield token.start()
        if word == "of":  # "An area of 12", but not "the sum of 12 and 3".
            is_open &= bool(re.search(r"(?i)\ban? (?:\w+ ){1,2}$|^\w+ $", before))
        elif word == ",":
            is_open |= has_opening(text)
        elif word == ":":
            is_open = not previous[-1:].isdigit() and not after[:1].isalpha()
        elif _is_link(token[0], previous, guide):
            # The verb in "It takes 4 hours to drive 200 miles" leads to no answer.
            is_purpose = previous == "to" and not is_listed(word, "results")
            is_open |= not is_purpose
        elif not (word == "-" and after.startswith(" ")):
            is_open &= is_listed(word, "fillers")
        previous = word


def has_opening(text: str) -> bool:
    """As "If x is 5," and "Rounding up," are."""
    return bool(re.match(rf"{any_of('openings')}|[A-Za-z]{{3,}}ing ", text))


def _is_link(word: str, previous: str, guide: Guide) -> bool:
    lower, asked = word.lower(), guide.question.lower()
    if len(word) > 1 and (is_listed(word, "links", "measures") or lemma(word) in _CHANGES):
        return True
    if f"which {lower}" in asked:  # "Week 3", to "In which week?"
        return True
    if previous:  # "She wrote", to "How many did she write?"
        is_past = lemma(word) != lower and not lower.endswith(("s", "ing", "er", "est"))
        return is_past and lower not in listed("modifiers") and lemma(word) in forms_in(asked)
    # "Ann 15, Ben 25".
    is_name = word.istitle() and (is_proper_name(word) or not is_english(word))
    return is_name and len(word) > 2 and lower in guide.words


def is_harmless(subject: str, guide: Guide) -> bool:
    """Whether these words are English, and say that what follows is the writer's own answer."""
    words = WORD.findall(subject)
    if not words:
        return True
    lowered = [word.lower() for word in words]
    if find("rejections", subject) or find("no_answer", subject) or _is_small_talk(lowered, guide):
        return False
    if _SOMEONE_ELSES.search(subject) or _A_REFERENCE.search(subject) or _AN_UNKNOWN.match(subject):
        return False
    # "Twice 6 is" leads to a result. "Twice the number is" does not.
    if set(lowered) & listed("operations") - guide.words and not re.search(r"\d", subject):
        return False
    # A doubt may only be quoted from the question, as in "the number that are not red is".
    quotable = guide.words - {lowered[0], *lowered[-2:]}
    if any(is_doubt(word) and word not in quotable for word in lowered):
        return False
    return all(_is_known(word, guide) for word in words)


def _is_small_talk(words: list[str], guide: Guide) -> bool:
    """As "I need 5 minutes" is, unless the problem is about the writer."""
    if "i" not in words[:-1] or {"i", "you"} & guide.words:
        return False
    after = words[words.index("i") + 1 :]
    return not is_listed(after[0], "reports") or after == ["have"] or any(map(is_doubt, after))


def _is_known(word: str, guide: Guide) -> bool:
    is_symbol = re.fullmatch("[a-zA-Zα-ω]{1,3}", word) or word[0].isupper()
    is_listed_word = word.lower() in guide.words or is_listed(word, "links", "fillers")
    return bool(is_symbol) or is_listed_word or (word.isascii() and is_english(word))
