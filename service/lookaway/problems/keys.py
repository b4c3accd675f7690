"""A row's key: which column holds it, the others that are accepted, and which choice it means."""

import re
from string import ascii_uppercase
from typing import Any

from lookaway.core.errors import LookawayError
from lookaway.problems.choices import parsed_list, split_outside_brackets
from lookaway.problems.columns import WORK_COLUMNS, as_text
from lookaway.problems.layouts import Layout


def answer_is(columns: dict[str, Any], defaults: dict[str, Any]) -> str:
    """Benchmarks call the key `answer`. Beside a key, it is the student's."""
    if "key" in columns or "key" in defaults:
        if "response" not in columns:
            return "response"
    elif columns.keys() & {*WORK_COLUMNS, "work_image"} or not (
        "student" in columns or defaults.get("task") == "check"
    ):
        return "key"
    raise LookawayError(
        "the `answer` column may hold keys or students' work; rename it to `key` or `work`"
    )


def listed_answer(answer: Any, layout: Layout) -> Any:
    """A list under `answer` may be the parts of one answer, unless the layout says otherwise."""
    if layout.lists_keys:
        return _quoted_list(answer) or answer
    if isinstance(answer, list) and len(set(map(str, answer))) > 1:
        raise LookawayError(
            "its `answer` is a list; call it `key` if each item is accepted, or give one text"
        )
    return answer


def accepted_keys(key: Any, others: list[Any]) -> list[str]:
    """No sign separates keys, since any of them can be part of one: `|x|`, `2; 3`."""
    keys = key if isinstance(key, list) else _quoted_list(key) or [key]
    for cell in others:
        keys = keys + (cell if isinstance(cell, list) else _quoted_list(cell) or _lines(cell))
    if any(isinstance(each, list | dict) for each in keys):
        raise LookawayError("its key is not text; give a text, or a list of accepted texts")
    return list(
        dict.fromkeys(text for each in keys if each is not None and (text := as_text(each)))
    )


def naming_its_choice(key: str, choices: list[str], layout: Layout) -> str:
    """Where a key could be a letter or a choice's text, it is written as both."""
    letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", key)
    if not letter or key not in choices or len(choices) > len(ascii_uppercase):
        return key
    by_letter, by_text = ascii_uppercase.index(letter[1].upper()), choices.index(key)
    index = {"letter": by_letter, "text": by_text, None: None}[layout.key_is]
    if index is None or by_letter == by_text or index >= len(choices):
        return key
    return f"({ascii_uppercase[index]}) {choices[index]}"


def _quoted_list(cell: Any) -> list[Any] | None:
    """Only with quotes: `[2, 5]` is one key."""
    return parsed_list(cell) if isinstance(cell, str) and re.match(r"""\[\s*["']""", cell) else None


def _lines(cell: Any) -> list[Any]:
    if not isinstance(cell, str):
        return [cell]
    if "\n" not in cell:
        by_bars = split_outside_brackets(cell, r"\|")
        has_modulus = len(by_bars) % 2 and "" in by_bars
        if len(split_outside_brackets(cell, ";|, ")) > 1 or (len(by_bars) > 1 and not has_modulus):
            raise LookawayError(
                "its accepted keys may be one or several; put each on a line of its own, "
                'or write a list such as ["0.5", "1/2"]'
            )
    return cell.split("\n")
