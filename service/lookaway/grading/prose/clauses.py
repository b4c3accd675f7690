"""Cuts a text into clauses, and gives each the role that its first words show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from lookaway.grading.text.brackets import masked
from lookaway.grading.text.vocabulary import WORD, any_of, find, has_doubt


class Role(StrEnum):
    PLAIN = auto()
    CONCLUSION = auto()
    CORRECTION = auto()
    CHECK = auto()
    REASON = auto()
    OBJECTION = auto()


@dataclass(frozen=True)
class Clause:
    text: str
    """Without the words that give its role or mark it."""
    role: Role = Role.PLAIN
    is_marked: bool = False
    """The text calls it the answer, in words or with a box."""
    opens_sentence: bool = True


_ABBREVIATIONS = ("rs", "sq", "cu", "ans", "approx", "rem", "i.e", "e.g", "mr", "mrs", "sig", "vs")
_AFTER_NO_ABBREVIATION = "".join(rf"(?<!\b{re.escape(word)})" for word in _ABBREVIATIONS)
_SENTENCE_END = re.compile(
    rf"""\n
    | (?: {_AFTER_NO_ABBREVIATION} (?<!\.) (?<!\d[ ][ap]) (?<!\b\d[ ]r) \. | [!?]+ )
      (?: [ ]+ (?![-+*/=][ ]) | (?=(?-i:[A-Z][a-z]{{2}})) )""",
    re.IGNORECASE | re.VERBOSE,
)
_LEADS = {
    Role.CHECK: [
        rf"(?:(?:wait\W+)?(?:let'?s|let me|\bi) (?:double[- ])?)?{any_of('checks')}",
        r"^(?=lhs|both sides|for example|e\.g|.*\bconfirms\b)",
    ],
    Role.CORRECTION: [
        rf"(?!(?<=[a-z] )actually [a-z]){any_of('corrections')}",
        r"(?<=\S )(?<!\bis )(?<!\bbe )(?<!: )no(?=[,!]| it'?s| it is| wait)",
        r"^no(?:,? (?=(?:it(?:'?s| is) \W?\d+|(?:it(?:'?s| is) )?[a-h])\W*$)|pe,? (?=\S))",
    ],
    Role.CONCLUSION: [any_of("conclusions"), "⇒"],
    Role.REASON: [
        # A sentence may open with its reason and go on to its answer.
        rf"(?!^since|^because)\(?{any_of('reasons')}",
        r"^(?=(?:note: )?if\b.*\b(?:would be|were)\b)",
        r"(?<=\d)\W{1,2}as(?= .{0,80}=)",
        rf"(?<=\d), i {any_of('methods')}(?!.*(?:=|got|get|wrong))",
    ],
    Role.OBJECTION: [r"\b(?:but|however|although)\b"],
}
_LEAD = re.compile(
    "|".join(f"(?P<{role}>{'|'.join(patterns)})" for role, patterns in _LEADS.items()),
    re.IGNORECASE,
)
_MARKERS = (
    r"\b(?:answers?|option|choice)(?: to [a-z ]{1,30}?)? "
    r"(?:is|are|(?:would|will|must|should) be)\b",
    r"\b(?:answer|ans)\.? ?[:=]",
    r"\bfinal answer\b(?! is| ?[:=])",
    any_of("markers"),
)
_MARKER = re.compile(f"(?:{'|'.join(_MARKERS)})[ :=]*", re.IGNORECASE)
_BREAKS_OFF = re.compile(r"(?i)(?:\b(?:is|are|or|and|not|nicht|than|minus|negative|under|of)|=)$")
_CARRIES_ON = re.compile(r"(?i)(?:or|and)\b(?: \S+){0,4}$|=")
_STEP = r"(?im)^ *(?:step|q|question|no\.?) ?\d+[a-z]? ?[:.)]"
_ITEM_NUMBER = r"(?m)^ *\(?[1-9]\d?[.)](?= )"


def split_clauses(text: str) -> list[Clause]:
    clauses: list[Clause] = []
    for sentence in _sentences(_without_numbering(text)):
        for clause in _cut(sentence):
            if clauses and _continues(clauses[-1], clause):
                last = clauses.pop()
                joined = f"{last.text} {clause.text}".strip()
                clause = replace(last, text=joined, is_marked=last.is_marked or clause.is_marked)
            clauses.append(clause)
    return clauses


def _continues(last: Clause, clause: Clause) -> bool:
    """As a line does after "Answer:", or if it begins with "or"."""
    is_open = not last.text or _BREAKS_OFF.search(last.text[-20:])
    return clause.role == Role.PLAIN and bool(is_open or _CARRIES_ON.match(clause.text))


def _without_numbering(text: str) -> str:
    """Alone, "3. 12" is the answer to question 3, but "12. I added" is 12."""
    is_list = len(re.findall(_ITEM_NUMBER, text)) > 1
    before_a_value = r"(?:(?<=\))|(?= +(?:[-$£€(]?\d|[a-z] ?=)))"
    return re.sub(_ITEM_NUMBER + ("" if is_list else before_a_value), "", re.sub(_STEP, "", text))


def _sentences(text: str) -> Iterator[str]:
    # One calculation after another, as in "100 - 50 = 50, 50 - 8 = 42".
    text = re.sub(
        r"(= ?[$£€]?[\d.]+%?)(?:, | (?=\d+ ?[-+*x÷]))(?=[$£€]?\d[^=,\n]{0,40}=)", r"\1\n", text
    )
    start = 0
    for end in _SENTENCE_END.finditer(masked(text)):
        yield text[start : end.start()].strip()
        start = end.end()
    yield text[start:].strip()


def _cut(sentence: str) -> Iterator[Clause]:
    role, position, is_first = Role.PLAIN, 0, True
    outside_boxes = re.sub("⟦[^⟦⟧]*⟧", lambda box: "\0" * len(box[0]), sentence)
    for lead in _LEAD.finditer(outside_boxes):
        if role == Role.REASON and lead[0].lower() == "then":  # "If it were 3, then".
            continue
        piece = sentence[position : lead.start()]
        if piece.strip(" ,;(") or role != Role.PLAIN:
            yield _clause(piece, role, is_first)
            is_first = False
        role, position = Role(str(lead.lastgroup)), lead.end()
    if sentence:
        yield _clause(sentence[position:], role, is_first)


def _clause(text: str, role: Role, opens_sentence: bool) -> Clause:
    text = re.sub(r"^\.+(?!\d)", "", text.lstrip(" ,;:!").rstrip(" ,;(")).strip()
    if role == Role.CORRECTION:
        text = re.sub(r"(?i)^no\b[ ,!]+(?=it\b|its\b|the\b|i\b|\d)", "", text)
    for marker in reversed(list(_MARKER.finditer(text))):
        # "The wrong answer is" marks nothing.
        before = text[max(marker.start() - 80, 0) : marker.start()].rpartition(",")[2]
        before = " ".join(WORD.findall(before)[-4:])
        is_supposed = role == Role.REASON and "would" in marker[0]
        if not (
            is_supposed
            or has_doubt(before)
            or find("rejections", before)
            or find("operations", before)
        ):
            return Clause(text[marker.end() :], role, True, opens_sentence)
    return Clause(text, role, "⟦" in text, opens_sentence)
