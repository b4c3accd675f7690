"""Reads the value that one sentence states. Each word of it must have a part to play."""

import re
from dataclasses import dataclass, replace

from lookaway.grading.prose.remarks import spellings, without_remarks
from lookaway.grading.text.vocabulary import WORD, is_listed
from lookaway.grading.values.kinds import Amount, Guide, Named, Several, Value, unnamed
from lookaway.grading.values.lists import in_tuples, split_items
from lookaway.grading.values.phrases import read_value
from lookaway.grading.values.subjects import has_opening, value_starts

_LONGEST = 1500
_LETTER_IS = re.compile(r"(?<![\w'])(?<!\d )([a-zA-Z]) (?:is|equals)(?: equal to)? (?=-?\d)")


@dataclass(frozen=True)
class Statement:
    text: str
    """The part of the sentence that is the value."""
    value: Value
    subject: str = ""
    """The words before it."""

    @property
    def name(self) -> str | None:
        return self.value.name.lower() if isinstance(self.value, Named) else None


def read_sentence(text: str, guide: Guide) -> Statement | None:
    if len(text) > _LONGEST:
        return None
    text = _LETTER_IS.sub(r"\1 = ", without_remarks(text, is_key=guide.key is None))
    wants_a_number = isinstance(guide.expected, Amount) and not guide.variables
    for spelling in spellings(text, wants_a_number=wants_a_number):
        if found := _read_in_full(spelling, guide):
            return found
    return None


def _read_in_full(text: str, guide: Guide) -> Statement | None:
    if isinstance(guide.expected, Several) and (listed := _read_list(text, guide)):
        return listed
    found = _read_after_subject(text, guide)
    # In "Tom has 5 and Ann has 3", no one value is the sentence's.
    first_item = split_items(text, guide)[0][:1]
    if found and not isinstance(found.value, Several) and len(found.subject) < len(*first_item):
        return found
    return _read_list(text, guide) or found


def _read_list(text: str, guide: Guide) -> Statement | None:
    pieces, is_choice = split_items(text, guide)
    if len(pieces) < 2 or (has_opening(text) and ", " in text):
        return None
    items = [item for piece in pieces if (item := _read_after_subject(piece, guide.for_item))]
    # "3 and 4 make 7" is no list.
    if len(items) < len(pieces) or any(re.match(r"\W*\d", item.subject) for item in items):
        return None
    values = in_tuples(tuple(value for item in items for value in _alternatives(item.value)))
    subject = items[0].subject
    shown = text if any(item.subject for item in items[1:]) else text[len(subject) :]
    return Statement(shown, Several(values, "alternatives" if is_choice else "list"), subject)


def _alternatives(value: Value) -> tuple[Value, ...]:
    return value.items if isinstance(value, Several) and value.kind == "alternatives" else (value,)


def _read_after_subject(text: str, guide: Guide) -> Statement | None:
    several = None
    for start in value_starts(text, guide):
        subject, phrase = text[:start], text[start:]
        if _states_another_value(subject, guide):
            break
        if several and re.search(r"\d", subject[len(several.subject) :]):
            break
        if (value := _read_one_value(phrase, guide)) is not None:
            if isinstance(value, Amount):
                value = replace(value, subject=tuple(WORD.findall(subject.lower())))
            return Statement(phrase, value, subject)
        if start and not several and (found := _read_list(phrase, guide)):
            several = replace(found, subject=subject + found.subject)
    return several


def _read_one_value(text: str, guide: Guide) -> Value | None:
    """A date is one value, though it has a comma. "3 cats and 4 dogs" is not 3 with a label."""
    value = read_value(text, guide)
    if value is not None and isinstance(amount := unnamed(value), Amount) and amount.labels:
        pieces, _ = split_items(text, guide)
        if len(pieces) > 1 and all(re.search(r"\d", piece) for piece in pieces):
            return None
    return value


def _states_another_value(subject: str, guide: Guide) -> bool:
    """As in "Tom has 5 and Ann has". An opening such as "If x is 5," does not count."""
    subject = subject.rpartition(", ")[2] if has_opening(subject) else subject
    stated = re.findall(r"(=|[a-zA-Z]+) \W?(\d+)(?![\d.]* ?[-+*/÷x]\W)", subject)
    given = re.findall(r"\d+", guide.question)
    has_a_point = re.search(r"\(-?\d[^()]*,[^()]*\),", subject)
    return (
        " or " in subject
        or bool(has_a_point)
        or any(
            (word == "=" or is_listed(word, "links", "measures"))
            and (number not in given or " and " in subject)
            for word, number in stated
        )
    )
