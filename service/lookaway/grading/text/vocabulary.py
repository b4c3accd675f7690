"""The word lists of `vocabulary.toml`, and an English dictionary."""

import re
import tomllib
from functools import cache
from importlib.resources import files

import simplemma

_TABLES = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text("utf-8"))
WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
Family = list[frozenset[str]]
"""Meanings that rule one another out, each with the words for it."""


def _split(entries: str) -> frozenset[str]:
    return frozenset(entry.replace("_", " ") for entry in entries.split())


@cache
def listed(name: str) -> frozenset[str]:
    return _split(_TABLES["lists"][name])


@cache
def families(name: str) -> list[Family]:
    return [list(map(_split, family)) for family in _TABLES["alternatives"][name]]


@cache
def any_of(name: str) -> str:
    """A pattern for the entries of a list, as whole words in any letter case."""
    entries = sorted(listed(name), key=lambda entry: (-len(entry), entry))
    bounded = (re.escape(e) + "(?![a-z'])" * (e[-1].isascii() and e[-1].isalpha()) for e in entries)
    return f"(?i:(?<![a-z'])(?:{'|'.join(bounded)}))"


def find(name: str, text: str) -> str | None:
    found = re.search(any_of(name), text)
    return found[0] if found else None


def is_english(word: str) -> bool:
    stem = word.lower().partition("'")[0]
    return stem in listed("small_words") or (len(stem) > 1 and simplemma.is_known(stem, "en"))


def lemma(word: str) -> str:
    return word and simplemma.lemmatize(word.lower(), "en").lower()


def forms_in(text: str) -> frozenset[str]:
    """Each word of the text, as written and in its dictionary form."""
    written = set(WORD.findall(text.lower()))
    return frozenset(written | set(map(lemma, written)))


def is_listed(word: str, *names: str) -> bool:
    return any({word.lower(), lemma(word)} & listed(name) for name in names)


def is_doubt(word: str) -> bool:
    return word.lower() in listed("doubts") or word.lower().endswith("n't")


def has_doubt(text: str) -> bool:
    return any(map(is_doubt, WORD.findall(text)))


def meanings(family: Family, words: frozenset[str]) -> set[int]:
    return {index for index, synonyms in enumerate(family) if synonyms & words}


def is_proper_name(word: str) -> bool:
    return simplemma.lemmatize(word.lower(), "en").istitle()


def is_plural(word: str) -> bool:
    endings = ("s", "men", "ren", "eeth", "eese", "ice")
    return word.lower().endswith(endings) and lemma(word) != word.lower()
