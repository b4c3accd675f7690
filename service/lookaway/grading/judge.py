"""The grader's two questions. They can run for ever, so only `process` calls them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from string import ascii_uppercase

from lookaway.grading import Undecided
from lookaway.grading.extraction import final_value, stated_answer, values_in
from lookaway.grading.notation import MATH_WORDS, plain, spelled_as_digits
from lookaway.grading.values import same_value

_LETTER = r"(?:(?i:option|choice|answer) )?"
_LONE_LETTER = re.compile(rf"{_LETTER}[(\[]?([A-Za-z])[)\].:]*")
_LEADING_LETTER = re.compile(rf"{_LETTER}(?:\(([A-Za-z])\)|([A-Z])(?:[).:,]| - | is | because ))")
_NAMED_LETTER = re.compile(r"\(([A-Z])\)|(?i:option|choice|choose|pick|is|it's) ([A-Z])\b")
_DENIAL = re.compile(r"\b(?:not|no|never|neither|nor|or|but|maybe)\b|n't")
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}


def is_correct(key: str, answer: str, choices: Sequence[str], precision: int | None) -> bool:
    """Raises Undecided when it cannot tell."""
    key = plain(stated_answer(key) or key)
    answer = answer.rpartition("</think>")[2].strip()
    if not key:
        raise Undecided("the key is empty")
    if not answer:
        return False
    if wanted := _key_letter(key, choices):
        return wanted == _chosen_letter(answer, choices)
    return _matches(key, answer, precision)


def reveals(key: str, text: str) -> bool:
    """Whether a hint states the key."""
    key, shown = plain(key), plain(text)
    if letter := _LONE_LETTER.fullmatch(key):
        return letter[1].upper() in _named_letters(shown)
    if _is_words(key):
        return f" {_words(key)} " in f" {_words(shown)} "
    with suppress(Undecided):
        key = final_value(key) or key
    spaced = r"\s*".join(map(re.escape, key.replace(" ", "")))
    if re.search(rf"(?<![\w.]){spaced}(?!\w|\.\d)", shown):
        return True
    for value in (*values_in(text), *re.findall(r"[^\s=,]*\d[^\s=,]*", shown)):
        with suppress(Undecided):
            if same_value(key, plain(value)):
                return True
    return False


def _matches(key: str, answer: str, precision: int | None = None) -> bool:
    if _is_words(key):
        return _same_words(_words(key), _words(plain(stated_answer(answer) or answer)))
    if key.casefold() == plain(answer).casefold():
        return True
    if (given := final_value(answer)) is None:
        return False
    key, given = final_value(key) or key, plain(given)
    # "42!" is joy more often than a factorial.
    readings = dict.fromkeys([given if "!" in key else given.rstrip("!"), given])
    return any(same_value(key, reading, precision) for reading in readings)


def _key_letter(key: str, choices: Sequence[str]) -> str | None:
    """Without choices, only A to E are taken for one; a small e is the number."""
    letters = ascii_uppercase[: len(choices)] if choices else "ABCDE"
    found = _LONE_LETTER.fullmatch(key) or (_LEADING_LETTER.match(key) if choices else None)
    letter = "".join(filter(None, found.groups())) if found else ""
    if letter and letter.upper() in letters and (choices or letter != "e"):
        return letter.upper()
    if not choices:
        return None
    if letter := _choice_with_value(key, choices):
        return letter
    raise Undecided("the key is none of the choices")


def _chosen_letter(answer: str, choices: Sequence[str]) -> str:
    """Empty if the answer is none of the choices."""
    stated = plain(stated_answer(answer) or answer)
    letters = ascii_uppercase[: len(choices) or 8]
    if listed := re.fullmatch(r"(?:\(?[A-H]\)?(?:[ ,/&]+|$|or |and )+){2,}", stated):
        return "".join(sorted(set(re.findall("[A-H]", listed[0]))))
    named = _named_letters(stated)
    if first := _LONE_LETTER.fullmatch(stated) or _LEADING_LETTER.match(stated):
        named.add("".join(filter(None, first.groups())).upper())
    if named := named & set(letters):
        if len(named) > 1 or re.search(r"\bnot\b|n't|\bor \(?[A-H]\b", stated):
            raise Undecided("the answer names several choices, or rules one out")
        return named.pop()
    if not choices:
        if final_value(answer) is None:
            return ""
        raise Undecided("the key is a letter and the answer is not; give the `choices`")
    return _choice_with_value(answer, choices)


def _named_letters(text: str) -> set[str]:
    return {"".join(groups) for groups in _NAMED_LETTER.findall(text)}


def _choice_with_value(text: str, choices: Sequence[str]) -> str:
    options = dict(zip(ascii_uppercase, map(plain, choices), strict=False))
    for letter, choice in options.items():
        if choice.casefold() == plain(stated_answer(text) or text).casefold():
            return letter
    matching, doubt = [], None
    for letter, choice in options.items():
        try:
            matching += [letter] * _matches(choice, text)
        except Undecided as undecided:
            doubt = undecided
    if len(matching) > 1:
        raise Undecided("the answer fits several choices")
    if doubt and not matching:
        raise doubt
    return "".join(matching)


def _is_words(key: str) -> bool:
    words = _words(key).split()
    return re.fullmatch(r"[^\d\\=+^*/<>]+", spelled_as_digits(key)) is not None and any(
        word == "no" or (len(word) > 2 and word not in MATH_WORDS) for word in words
    )


def _words(text: str) -> str:
    words = re.findall(r"[\w']+", text.casefold())
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def _same_words(key: str, answer: str) -> bool:
    if key == answer:
        return True
    if key in _OPPOSITES and (first := answer.partition(" ")[0]) in _OPPOSITES:
        if _OPPOSITES[first] in answer.split():
            raise Undecided("the answer says both yes and no")
        return (first in ("yes", "true")) == (key in ("yes", "true"))
    sentence = rf"(?:(?:[\w']+ )*(?:is|are|was|it's) )?{re.escape(key)}(?: (?:is|has|had|does) .*)?"
    if re.fullmatch(sentence, answer) and not _DENIAL.search(answer.replace(key, "")):
        return True
    if len(answer.split()) > 3 or f" {key} " in f" {answer} " or f" {answer} " in f" {key} ":
        raise Undecided("the answer is worded differently from the key")
    if SequenceMatcher(None, key, answer).ratio() >= 0.8 and not (key in answer or answer in key):
        raise Undecided("the answer may be the key misspelt")
    return False
