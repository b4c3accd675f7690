"""Sets aside the remarks around a value that cannot change it, such as "(2 d.p.)"."""

import re
from collections.abc import Iterator

from lookaway.grading.text.brackets import masked
from lookaway.grading.text.vocabulary import any_of, find, has_doubt

_CLOSING_REMARKS = (
    r"(?:and )?not (?:[-$£]?\d[\d./]*[a-z% ]{0,9}|[a-e])",
    r"(?:rounded |correct )?(?:to )?(?:\d|one|two|three) ?"
    r"(?:d\.?p|s\.?f|decimal places?|sig\w*\.? fig\w*)\.?",
    r"(?:rounded |correct )?to the nearest [a-z ]+",
    r"(?<=[\d)\]] )(?:is|are) (?:the|our|my) (?:final )?(?:answer|solution|result)s?",
    r"(?:thanks|thank you)[a-z ,]*",
    any_of("remarks"),
)
_OPENING_REMARKS = (r"either", r"a:(?= [^:]+$)", r"\(?[a-e]\)(?= \S*\d)", r"not \d[\d./]*,")
_REMARK = re.compile(
    rf"(?i),? \(?(?:{'|'.join(_CLOSING_REMARKS)})\)?$|^(?:{'|'.join(_OPENING_REMARKS)}) "
)
_THAT_IS = re.compile(
    r",? (?:which|that) (?:is equal to|is|equals|gives|makes|(?:simplifies|reduces|rounds) to) "
    r"|,? i\.e\.,? "
)
_WORKING_IN_BRACKETS = re.compile(r"(.*[\w%°]) \([$£€]?\d[^()]*?(?:[x*÷+=]| [-/] )[^()]*\d%?\)")
_SURELY_A_FACTORIAL = re.compile(r"! ?[/*(].*!$|(?:\)|\b[a-z])!$")


def without_remarks(text: str, *, is_key: bool) -> str:
    """And without closing punctuation. In an answer, "42!" is joy more often than a factorial."""
    while True:
        text = text.strip(" ,;:✓")
        if not (_SURELY_A_FACTORIAL.search(text) or (is_key and re.search(r"\d!$", text))):
            text = text.rstrip("!? ")
        text = re.sub(r"(?<!\.)\.$", "", text).strip(" ,;:✓")
        text = re.sub(r"(?<!\S)([\"'])([^\"']+)\1$", r"\2", text)
        if (shorter := _REMARK.sub("", text)) in (text, ""):
            return text
        text = shorter


def spellings(text: str, *, wants_a_number: bool) -> Iterator[str]:
    """The ways to take a sentence that may end in an aside, the likeliest first."""
    if wants_a_number and (found := _WORKING_IN_BRACKETS.fullmatch(text)):
        yield found[1]  # Then "12 (3 × 4)" is no product.
    as_item = _with_aside_as_item(text)
    if as_item and wants_a_number:
        yield as_item
    yield _THAT_IS.sub(" = ", text)
    if as_item:
        yield as_item
    found = re.fullmatch(r"(.+?)(?:,? which (.+)| \(((?:[a-z]+ ){2,}[\w°%]+)\))", text)
    if found and _only_explains(found[2] or found[3], is_bracketed=bool(found[3])):
        yield found[1]


def _only_explains(remark: str, *, is_bracketed: bool) -> bool:
    """As "which is half of 10" and "(angles on a line)" do, and "which is doubled" does not."""
    if has_doubt(remark) or find("rejections", remark) or re.search(r"\b(?:i|or|my)\b", remark):
        return False
    has_a_number = bool(re.search(r"\d", remark))
    if len(remark.split()) > 5 or (has_a_number and not is_bracketed):
        return True
    return not (has_a_number or find("modifiers", remark))


def _with_aside_as_item(text: str) -> str | None:
    """A closing remark in brackets holds a second value, or more words about the first."""
    if not (aside := re.fullmatch(r"(.*[\w%°)]) \((\0*)\)", masked(text))):
        return None
    main, remark = text[: aside.end(1)], text[aside.start(2) : aside.end(2)]
    if not re.search(r"\d", main):
        return None
    is_value = re.search(r"\d", remark) and not remark.startswith("or ")
    return f"{main}, {remark}" if is_value else f"{main} {remark}"
