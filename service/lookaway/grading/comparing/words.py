"""Compares a phrase with a key that is words. Other words are wrong only if they rule it out."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import DamerauLevenshtein

from lookaway.grading.comparing.findings import SAME, Finding, differs, unsure
from lookaway.grading.comparing.topics import opposes_the_question
from lookaway.grading.text.vocabulary import (
    families,
    forms_in,
    has_doubt,
    is_english,
    is_listed,
    is_proper_name,
    lemma,
    meanings,
)
from lookaway.grading.text.wording import (
    Tokens,
    core,
    family_of,
    general_noun,
    meaning,
    stems,
    tokens,
)
from lookaway.grading.values.kinds import Guide
from lookaway.grading.values.questions import wants
from lookaway.grading.values.subjects import value_starts

WORDED_DIFFERENTLY = unsure("It is worded differently from the key.")
_NEGATION = r"(?:not |non ?|un|ir|im|anti ?)"


def compare_words(key: str, text: str, guide: Guide) -> Finding:
    wanted = core(key)
    family = family_of(wanted)
    stated, _, denied = text.partition(" not ")
    if meaning(family, tokens(stated)[-1:]) is not None and len(tokens(denied)) == 1:
        text = stated  # "Odd, not even".
    offered = text.split(" or ") if " or " not in key and " or " in text else []
    if any(compare_words(key, each, guide).verdict == "incorrect" for each in offered):
        return differs("It offers several answers.")
    # "A right triangle" is not "a right angle".
    if len({general_noun(tokens(key)), general_noun(tokens(text))} - {None}) > 1:
        return WORDED_DIFFERENTLY
    phrases = list(_phrases(text, wanted, guide))
    for found in map(core, phrases):
        if stems(wanted) == stems(found) or (
            family and meaning(family, wanted) == meaning(family, found)
        ):
            return SAME
    if _items(key) == _items(text):
        return _judge_order(key, guide.question)
    if any(_rules_out(key, phrase, guide.question) for phrase in phrases):
        return differs("It names something other than the key.")
    return WORDED_DIFFERENTLY


def _phrases(text: str, wanted: Tokens, guide: Guide) -> Iterator[str]:
    """The parts of the sentence that could be its answer."""
    family = family_of(wanted)
    others = set(range(len(family))) - {meaning(family, wanted)}
    for start in value_starts(text, guide):
        subject = forms_in(text[:start])
        is_off_topic = opposes_the_question(subject, guide.question, ("quantities", "directions"))
        # "Odd, 2 is even" has answered before its comma.
        has_answered = "," in text[:start] and meanings(family, subject) & others
        if not (is_off_topic or has_answered):
            yield text[start:]
    # "Leslie has the most": the rest only repeats the question.
    for space in re.finditer(r" (?=[a-z]+\b)", text):
        if _repeats(text[space.end() :], guide.question):
            yield text[: space.start()]


def _repeats(text: str, question: str) -> bool:
    verb, *rest = tokens(text) or ("",)
    if not is_listed(verb, "links") or has_doubt(text) or re.search(r"\bor\b|\b[A-Z]", text):
        return False
    asked = forms_in(question)
    return all(is_listed(word, "small_words") or {word, lemma(word)} & asked for word in rest)


def _items(text: str) -> list[Tokens]:
    return sorted(tokens(item) for item in re.split(r",? and |,", text))


def _judge_order(key: str, question: str) -> Finding:
    if wants("an order", question):
        return differs("It is in another order than the key.")
    if " and " in key or re.search(r"(?i)\b(?:which|who|name)\b", question):
        return SAME
    return unsure("It has the key's words in another order.")


def _rules_out(key: str, phrase: str, question: str) -> bool:
    wanted, found = core(key), core(phrase)
    ours, theirs = " ".join(wanted), " ".join(found)
    for family in [family_of(wanted), *families("directions"), *families("bearings")]:
        if None not in (sides := {meaning(family, wanted), meaning(family, found)}):
            return len(sides) == 2
    if any(re.fullmatch(_NEGATION + re.escape(a), b) for a, b in ((ours, theirs), (theirs, ours))):
        return True
    if len(wanted) != 1 or len(found) != 1 or family_of(wanted) or not theirs.isascii():
        return False
    if key.isupper() and phrase.isupper():  # Roman numerals, or the names of points.
        return sorted(ours) != sorted(theirs) or set(key) <= set("IVXLCDM")
    if _may_be_misspelt(ours, theirs) or is_listed(theirs, "no_answer"):
        return False
    are_names = all(not is_english(word) or is_proper_name(word) for word in (ours, theirs))
    is_offered = re.search(
        rf"(?i)(?:or|,) {re.escape(theirs)}\b|\b{re.escape(theirs)}(?:,| or)", question
    )
    return (are_names and key.istitle() and phrase.istitle()) or bool(
        is_offered and ours in forms_in(question)
    )


def _may_be_misspelt(first: str, second: str) -> bool:
    is_cut_short = first.startswith(second) or second.startswith(first)
    return is_cut_short or DamerauLevenshtein.normalized_similarity(first, second) >= 0.6
