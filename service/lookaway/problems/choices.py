"""Splits a cell, or the end of a question, into choices."""

import ast
import json
import re
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from lookaway.core.errors import LookawayError
from lookaway.problems.columns import as_text

_LABEL = r"(?:\({0}\)|{0} ?[.):\uff0e\uff1a])"
_HEADING = r"\b(?i:choices?|options?) ?[:\uff1a]\s*"
_BEFORE_INITIAL = re.compile(r"[;|\n] *(?=[A-Z]\. +\w)")
_UNCLEAR = "it is unclear where its choices end; put each on a line or in a column of its own"


def parsed_list(cell: Any) -> list[Any] | None:
    """From a list, or its JSON or Python spelling. Numbers in JSON stay as they were written."""
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=str, parse_int=str)
        with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
            cell = ast.literal_eval(cell)
    return cell if isinstance(cell, list) else None


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """`separator` is a pattern. An interval such as `(0; 1]` counts as brackets."""
    parts, start, depth = [], 0, 0
    for found in re.finditer(rf"\\[;|,]|([(\[{{])|([)\]}}])|({separator})", text):
        depth = max(0, depth + bool(found[1]) - bool(found[2]))
        if found[3] and not depth:
            parts.append(text[start : found.start()])
            start = found.end()
    return [part.strip() for part in (*parts, text[start:])]


def read_choices(cell: Any) -> list[str]:
    if isinstance(cell, dict):
        is_lettered = all(len(label) == 1 for label in cell)
        cell = [cell[label] for label in (sorted(cell) if is_lettered else cell)]
    listed = parsed_list(cell)
    if listed is None:
        listed = _split(cell)
    if any(isinstance(choice, dict) for choice in listed):
        raise LookawayError("its choices are JSON objects; give a list of texts")
    choices = ["" if choice is None else _written(choice) for choice in listed]
    while choices and not choices[-1]:
        choices.pop()
    if "" in choices:  # The later ones would move up, and miss their key.
        raise LookawayError("a choice is empty, but a later one is not; fill it in")
    return _without_labels(choices)


def inline_choices(question: str, needs_heading: bool) -> tuple[str, list[str]]:
    """The question without the choices at its end, and those."""
    start = _HEADING if needs_heading else rf"(?:{_HEADING}|(?<=\s))"
    starts = list(re.finditer(rf"{start}(?={_LABEL.format('A')})", question))
    for found in reversed(starts[-5:]):
        if choices := _labelled(question[found.end() :]):
            # More lines after the last choice are the question's again.
            last, _, more = choices[-1].partition("\n")
            if "\n" in choices[0]:
                last, more = choices[-1], ""
            texts = zip([*choices[:-1], last], ascii_uppercase, strict=False)
            before = re.sub(rf"{_HEADING}\Z", "", question[: found.start()]).strip()
            asked = f"{before}\n{more}".strip()
            return asked, [text or letter for text, letter in texts]
    return question, []


def _written(choice: Any) -> str:
    return f"[{', '.join(map(_written, choice))}]" if isinstance(choice, list) else as_text(choice)


def _labelled(text: str) -> list[str]:
    """From text whose labels run from A or a, in order. A choice may then hold any separator."""
    if not (found := re.match(_LABEL.format("[Aa]"), text)):
        return []
    choices, rest = [], text[found.end() :]
    for letter in ascii_uppercase[1:] if found[0].isupper() else ascii_uppercase[1:].lower():
        # Only the style of the first label, or "(A) and (B)" would split "A. ...".
        label = rf"\({letter}\)" if found[0][0] == "(" else rf"{letter} ?[.):\uff0e\uff1a]"
        # The surest first: a choice may end in "point C." or hold "B. cereus".
        apart = rf"[;|\n\uff1b][ \t]*{label}"
        places = (rf"{apart}(?!\s*(?:;|$))", apart, rf",?\s{label}")
        following = next(filter(None, (re.search(place, rest) for place in places)), None)
        if not following:
            break
        choices.append(rest[: following.start()].strip().rstrip(";").strip())
        rest = rest[following.end() :]
    return [*choices, rest.strip().rstrip(";")] if choices else []


def _split(text: str) -> list[str]:
    """What look like labels may be the choices themselves, terms of ratios, or initials."""
    choices = _labelled(text)
    if not any(choices) or re.match(r"[Aa]:\S|a\.\S", text) or not _has_paired_bars(choices):
        return _separated(text)
    if any(_BEFORE_INITIAL.search(choice) for choice in choices):
        return _BEFORE_INITIAL.split(text)
    return choices


def _separated(text: str) -> list[str]:
    """By the first kind of separator that the text has. The others belong to the choices."""
    if "\n" in text:
        return [line for line in text.split("\n") if line.strip()]
    if text[0] == text[-1] == "$" and len(parts := re.split(r"(?<=\$) *[|;] *(?=\$)", text)) > 1:
        return parts
    by_bars, by_semicolons = (split_outside_brackets(text, sign) for sign in (r"\|", ";"))
    if len(spaced := split_outside_brackets(text, r" \| ")) > 1 and _has_paired_bars(spaced):
        return spaced
    if len(by_bars) > 1:
        # Bars also stand around an absolute value.
        if len(by_semicolons) > 1 and _has_paired_bars(by_semicolons):
            if "" in by_bars or ";" in by_bars:
                return by_semicolons
            raise LookawayError(_UNCLEAR)
        ends_in_modulus = text[-1] == "|" and re.search(r"\b[a-z]\b|\d[a-z]\b", by_bars[-2])
        if not by_bars[0] or ends_in_modulus:
            raise LookawayError(_UNCLEAR)
        return by_bars
    parts = by_semicolons if len(by_semicolons) > 1 else split_outside_brackets(text, ", ")
    if re.search(r"(?:^|[;|] *)\]|\[ *(?:$|[;|])", text):  # Intervals written as ]0; 1[.
        parts = text.split("|")
    if len(parts) < 2:
        raise LookawayError(_UNCLEAR)
    return parts


def _has_paired_bars(parts: list[str]) -> bool:
    return all(len(split_outside_brackets(part, r"\|")) % 2 for part in parts)


def _without_labels(choices: list[str]) -> list[str]:
    """Only if each has the label of its place: `E. coli` is no label."""
    labels = [
        re.match(rf"(?i){_LABEL.format(letter)}\s+(?=\S)", choice)
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
    ]
    if len(labels) != len(choices) or not all(labels):
        return choices
    return [label.string[label.end() :] for label in labels if label]
