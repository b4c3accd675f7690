"""Cuts a phrase into words for comparing: without case, articles or inflection."""

import re

from lookaway.grading.text.vocabulary import Family, families, lemma, listed

Tokens = tuple[str, ...]
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+(?:'t)?|\{\}|(?<![a-z]{2})-|[^\w\s.,;:!?'\"⟦⟧✓-]")


def tokens(text: str) -> Tokens:
    return tuple(_TOKEN.findall(re.sub(r"'s\b", "", text).casefold()))


def general_noun(words: Tokens) -> str | None:
    """The "triangle" of "isosceles triangle", which adds nothing."""
    last = words[-1].removesuffix("s") if len(words) > 1 else None
    return last if last in listed("general_nouns") else None


def core(text: str) -> Tokens:
    kept = tuple(word for word in tokens(text) if word not in ("a", "an", "the")) or tokens(text)
    return kept[:-1] if general_noun(kept) else kept


def stems(words: Tokens) -> Tokens:
    return tuple(lemma(word) if len(word) > 3 else word for word in words)


def meaning(family: Family, words: Tokens) -> int | None:
    spellings = {" ".join(words), " ".join(stems(words))}
    return next((index for index, synonyms in enumerate(family) if spellings & synonyms), None)


def family_of(words: Tokens) -> Family:
    return next((each for each in families("words") if meaning(each, words) is not None), [])


def mentions(text: str, phrase: str) -> bool:
    """In any inflection, or by a synonym."""
    wanted = core(phrase)
    family = family_of(wanted)
    synonyms = family[meaning(family, wanted) or 0] if family else frozenset()
    spellings = [wanted, *(tuple(word.split()) for word in synonyms if len(word) > 2)]
    found = f" {' '.join(stems(tokens(text)))} "
    return any(f" {' '.join(stems(each))} " in found for each in spellings if each)
