"""Whether a hint gives away an answer, or any part of one. When in doubt, it does."""

import re
from contextlib import suppress
from string import ascii_uppercase

from lookaway.grading import Undecided
from lookaway.grading.comparing.occurrences import numbers_in, states_a_part
from lookaway.grading.judge import options_of
from lookaway.grading.marking.options import Options
from lookaway.grading.marking.yes_or_no import yes_or_no
from lookaway.grading.prose.keys import read_key, stated_key
from lookaway.grading.prose.parts import key_parts
from lookaway.grading.schema import Rubric
from lookaway.grading.text.notation import plain, unboxed
from lookaway.grading.text.numerals import in_digits
from lookaway.grading.text.vocabulary import listed
from lookaway.grading.text.wording import mentions, tokens
from lookaway.grading.values.questions import asking_sentence, is_quoted

_WORKED_OUT = re.compile(
    r"((?:[-+*/÷^√(). \d]|(?<=\d) ?x(?= ?\d)){1,80}) ?(?:=|equals|is|makes|gives) ?-?[$£€]?\d"
)
_SOLVED = re.compile(r"(?<![\w)])(?<![-+*/] )[a-z] ?= ?-?\d[\d./]*(?! ?[-+*/a-z^(]\W|[\da-z])")


def gives_away(rubric: Rubric, answers: list[str], hint: str) -> bool:
    """`answers` are the keys, and the model's own answer."""
    question, hint = plain(rubric.question or ""), unboxed(plain(hint))
    if _works_out_a_problem(in_digits(hint), question, has_key=bool(rubric.keys)):
        return True
    options = options_of(rubric)
    return any(
        _picks(part, hint, options) or _states(part, hint, question)
        for answer in map(stated_key, answers)
        for part in (key_parts(answer) or {"": answer}).values()
    )


def _works_out_a_problem(hint: str, question: str, *, has_key: bool) -> bool:
    """A page may pose more problems than the known answers cover."""
    stated = [found[1].strip(" .") for found in _WORKED_OUT.finditer(hint)]
    sums = [text for text in stated if re.search(r"\d.*[-+*/÷^x]|√", text)]
    if question and any(is_quoted(text, question) for text in sums):
        return True
    # The problems are in an image if the question has no numbers.
    is_unseen = not re.search(r"\d", question)
    return is_unseen and (bool(sums) or (not has_key and bool(_SOLVED.search(hint))))


def _picks(secret: str, hint: str, options: Options) -> bool:
    """By a choice's letter, its place or its text."""
    letters = None
    with suppress(Undecided):
        letters = options.key_letters(secret)
    if not letters:
        return False
    places = [f"{ascii_uppercase.index(letter) + 1}(?:st|nd|rd|th)" for letter in letters]
    if options.texts and options.letters[-1] in letters:
        places.append("last")
    ways = (
        rf"(?i:\([{letters}]\)|(?:option|choice|letter|pick) [{letters}]\b)",
        rf"(?<![\w∠])[{letters}](?![\w'])(?!(?<=A) (?!is|or|and|looks|seems|fits)[a-z])",
        rf"\b(?:{'|'.join(places)}) (?:one|option|choice|answer|1)",
    )
    texts = [options.texts.get(letter, "") for letter in letters]
    return bool(re.search("|".join(ways), in_digits(hint))) or any(
        _states(text, hint, options.question) for text in texts if text
    )


def _states(secret: str, hint: str, question: str) -> bool:
    if re.fullmatch(r"\(?[A-Za-z]\)?", secret):  # Only `_picks` can tell a letter from "a".
        return False
    if yes_or_no(secret) is not None and _says_yes_or_no(hint, question):
        return True
    if keys := read_key(secret, question, None):
        return any(states_a_part(key.statement.value, hint, key.guide) for key in keys)
    phrases = [part for part in re.split(r",|;| and | or ", secret) if yes_or_no(part) is None]
    numbers = numbers_in(in_digits(secret)) - {secret}
    return any(mentions(hint, phrase) for phrase in phrases) or any(
        _states(number, hint, question) for number in numbers
    )


def _says_yes_or_no(hint: str, question: str) -> bool:
    """In so many words, or as "57 is not prime" answers "Is 57 prime?"."""
    if yes_or_no(hint) is not None or re.search(
        r"(?i)\b(?:is|be|say)\W+(?:yes|no|true|false)\W*$", hint
    ):
        return True
    asked = set(tokens(asking_sentence(question))) - listed("small_words")
    clauses = re.split(r"[,;]|(?<=[.?]) ", hint)
    statements = [each for each in clauses if not re.search(r"(?i)\?|\b(?:whether|if)\b", each)]
    return bool(asked) and any(asked <= set(tokens(each)) for each in statements)
