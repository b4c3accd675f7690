"""Finds the letters by which a clause picks choices."""

import re
from dataclasses import dataclass

from lookaway.grading.text.notation import boxed
from lookaway.grading.text.vocabulary import has_doubt
from lookaway.grading.values.kinds import Guide
from lookaway.grading.values.subjects import value_starts

_LETTER = re.compile(
    r"(?<![\w)])[(\[](?P<enclosed>[A-Za-z])[)\]]"
    r"|(?<=(?i:option|choice) )(?P<called>[A-Za-z])(?![\w'])\)?"
    r"|(?<![\w'^(∠])(?P<closed>[A-Za-z])\)"
    r"|(?<![\w'^(∠])(?P<alone>[A-Za-z])"
    r"(?=$|[.,:;!/]|(?<!a) ?\(| ?\(\d| ✓"
    r"| (?:or|as|i think)\b|(?<=[A-Z])(?: is\b| - )|(?<=[B-Z]) [-$\d])"
)
_JUDGED_WRONG = re.compile(r" (?:is|are) (?!(?:the |my )?(?:correct|right|answer|best|true)\b)")
_REASON = re.compile(r"^ is .*|,? as .*|(?<=\)), .*")
_POINTS_TO = re.compile(
    r"(?i)(?:,? (?:which |that )?(?:is|corresponds to|matches)|(?<=[\d%°)]) ?[a-z]{0,3}[,:]?)"
    r"(?: (?:option|choice|answer))? ?$"
)


@dataclass(frozen=True)
class Picked:
    letters: str
    """In the order given."""
    description: str = ""
    """What stands with one letter, as the 6 of "C (6)"."""
    is_hedged: bool = False
    """As "B or C" is."""


def picked_letters(clause: str, letters: str, guide: Guide) -> Picked | None:
    """None if it picks no choice, though it may talk about some. `letters` are those there are."""
    text = boxed(clause).strip(" .!?\"'")
    one = rf"[(\[]?[{letters}][)\]]?"
    if re.fullmatch(rf"(?i)(?:both )?{one}(?:[\s,/&;]+(?:or |and )?{one})+", text):
        named = dict.fromkeys(re.findall(rf"\b[{letters}]\b", text.upper()))
        return Picked("".join(named), is_hedged=bool(re.search(r"(?i)\bor\b|/", text)))
    starts: set[int] | None = None
    for found in _LETTER.finditer(text):
        letter = found[found.lastgroup or 0].upper()
        before, after = text[: found.start()], text[found.end() :]
        if letter not in letters or _JUDGED_WRONG.match(after):
            continue
        starts = set(value_starts(text, guide)) if starts is None else starts
        if found.start() in starts:
            return Picked(letter, _REASON.sub("", after))
        # "It is 6, which is option C".
        pointer = _POINTS_TO.search(before[-60:])
        if pointer and found.lastgroup != "alone" and not after:
            described = re.split(r"\b(?:is|are|be)\b|=", before[-60:][: pointer.start()])[-1]
            return None if has_doubt(described) else Picked(letter, described)
    return None


def names_a_letter(text: str, letters: str) -> bool:
    """As "or maybe C" does, and "not C" and "A cube" do not."""
    return bool(
        re.search(rf"(?<![\w°])(?<!not )(?<!not \()[{letters}](?![\w'])(?! [a-z]{{3}})", text)
    )
