"""Finds the final answer in a text, without looking at the key."""

import re

from lookaway.grading import Undecided
from lookaway.grading.notation import MATH_WORDS, closing_bracket, plain, spelled_as_digits

_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?=\{)")
_STATEMENT = re.compile(
    r"(?:\b(?:answers?|option|choice|solution|result)s?(?: to [a-z ]{1,30}?)? (?:is|are|would be)\b"
    r"|\b(?:answer|ans)\.?\**\s*[:=])[\s:*]*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<![apAP]\.[mM])[.!?]+\**(?:\s+|$)(?<!\d!)|\n")
_REASON = re.compile(r",?\s+\(?(?:because|since|which|as)\b.*", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{2,}|\bI\b")
_LINK = re.compile(r"\b(?:is|are|was|be|equals?|gets?|got|gives|so|therefore|about)\b|≈", re.I)
_DOUBT = re.compile(r"\b(?:not|never|no|cannot|either|maybe|than|between)\b|n't", re.IGNORECASE)
_MATH = re.compile(r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\$([^$\s](?:[^$]*[^$\s])?)\$(?!\d)")
_NUMBER = re.compile(r"(?<![\w.])[-−]?\$?(?:\d+(?:[.,/:]\d+)*|\.\d+)")
_LIST_NUMBER = re.compile(r"^\s*(?:step\s*\d+\s*[:.)]|\d+[.)]\s)\s*", re.IGNORECASE)


def stated_answer(text: str) -> str | None:
    """What the text itself last calls its answer, in a box or in so many words."""
    boxes = [
        (box.start(), box.end(), closing_bracket(text, box.end())) for box in _BOX.finditer(text)
    ]
    statements = [found for found in _STATEMENT.finditer(text) if found.end() < len(text)]
    if statements and not (boxes and boxes[-1][2] >= statements[-1].start()):
        rest = text[statements[-1].end() :]
        if display := re.match(r"\$\$.+?\$\$|\\\[.+?\\\]", rest, re.DOTALL):
            return display[0]
        return _REASON.sub("", _SENTENCE_END.split(rest, maxsplit=1)[0])
    if not boxes:
        return None
    # Boxes in a row are one answer of several parts, or a hedge.
    first = len(boxes) - 1
    while first and re.fullmatch(r"(?:\W|and|or)*", text[boxes[first - 1][2] : boxes[first][0]]):
        first -= 1
    return ", ".join(dict.fromkeys(text[start + 1 : end] for _, start, end in boxes[first:]))


def final_value(text: str) -> str | None:
    """The math that a text ends on, with any unit. None if it has none."""
    if (stated := stated_answer(text)) is not None:
        return _value_in(stated)
    bold = {span for span in re.findall(r"(?<![\w)])\*\*([^*\n]+)\*\*", text) if _has_value(span)}
    if len(bold) == 1:
        return _value_in(bold.pop())
    if "\\begin" in text or re.fullmatch(r"\$\$[^$]+\$\$|\\\[.+\\\]", text, re.DOTALL):
        return text
    lines = text.splitlines()
    if len(lines) > 1:
        if all(_NUMBER.fullmatch(line.strip()) for line in lines if line.strip()):
            return ", ".join(dict.fromkeys(text.split()))
        text = "\n".join(_LIST_NUMBER.sub("", line) for line in lines)
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if _has_value(sentence)]
    return _value_in(_REASON.sub("", sentences[-1])) if sentences else None


def values_in(text: str) -> list[str]:
    """Every formula and number."""
    formulas = ["".join(groups) for groups in _MATH.findall(text)]
    return formulas + _NUMBER.findall(spelled_as_digits(text))


def _has_value(text: str) -> bool:
    text = spelled_as_digits(plain(text))
    return bool(re.search(r"[\d\\=+^π√∞½⅓¼¾]", text) or (text.strip() and not _prose_words(text)))


def _prose_words(text: str) -> list[re.Match[str]]:
    """Two letters are a word only between spaces, since `ab + 1` is a product."""
    text = re.sub(r"\\(?:begin|end)\{\w+\}", lambda found: " " * len(found[0]), text)
    return [
        word
        for word in _WORD.finditer(text)
        if word[0].lower() not in MATH_WORDS
        and re.match(r"[\s,:;'’]*(?:[\w$\\(√π]|[-−.]\d|$)", text[word.end() :])
        and not re.search(r"[\d+\-*/^=(]$|[+\-*/^=] $", text[: word.start()])
        and not (len(word[0]) == 2 and word[0] == text.strip() and word[0].lower() != "no")
    ]


def _value_in(phrase: str) -> str | None:
    if not _has_value(phrase):
        return None
    if _DOUBT.search(phrase):
        raise Undecided("the answer has a word such as 'not' or 'maybe'")
    # In "the total for 3 pens is 9 dollars", the value follows the last linking word.
    tails = [phrase[link.end() :] for link in _LINK.finditer(phrase)]
    phrase = next((tail for tail in reversed(tails) if _has_value(tail)), phrase)
    phrase = spelled_as_digits(plain(phrase)).strip(" ,:;")
    while (words := _prose_words(phrase)) and words[0].start() == 0:
        phrase = re.sub(r"^['’]\w+|^", "", phrase[words[0].end() :]).strip(" ,:;")
    return phrase or None
