"""The rows of a JSONL file, or of a JSON list or dictionary, read one at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from lookaway.core.errors import LookawayError
from lookaway.problems.columns import (
    NAME_COLUMNS,
    PROBLEM_COLUMNS,
    WORK_COLUMNS,
    as_text,
    field_name,
    read_header,
)
from lookaway.problems.rows import Account, TableRow
from lookaway.problems.text import Utf8Reader, open_text

_REQUEST_FIELDS = ("vision", "n", "hints", "max_tokens", "temperature", "seed")
_LISTS = {"image", "work_image", "choices", "key", "answer", "accept", *WORK_COLUMNS}


def line_rows(path: Path, account: Account) -> Iterator[TableRow]:
    with open_text(path, newline=None) as lines:
        for number, line in enumerate(lines, 1):
            # Files that were joined keep their byte order marks.
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                # Numbers stay as they were written. pandas writes NaN for an empty cell.
                item = json.loads(line, parse_float=str, parse_int=str, parse_constant=_nothing)
            except (ValueError, RecursionError):
                item = None
            if not isinstance(item, dict):
                yield TableRow(
                    f"line {number}", {}, "it is not a JSON object; give one on each line"
                )
                continue
            if isinstance(item.get("vision"), dict):
                item["vision"] = json.loads(line)["vision"]
            yield _row(f"line {number}", item, path, account)


def document_rows(path: Path, account: Account) -> Iterator[TableRow]:
    number = 0
    try:
        for number, (key, item) in enumerate(_items(path, account), 1):
            place = f"item {number}"
            if isinstance(item, dict):
                row = _row(place, item, path, account)
                row.fields = ({"id": key} if key else {}) | row.fields
                yield row
            else:
                yield TableRow(place, {}, "it is not a JSON object; give one for each problem")
    except (ijson.JSONError, UnicodeError):
        raise LookawayError(
            f"{path.name} is not JSON after item {number}; fix it, or name it .jsonl if it "
            "has an object on each line"
        ) from None


def _items(path: Path, account: Account) -> Iterator[tuple[str | None, Any]]:
    """A dictionary has problems under their ids, or a list of them, or is one problem itself."""
    with open_text(path) as text:
        is_list = text.read(4096).lstrip().startswith("[")
        text.seek(0)
        if is_list:
            yield from ((None, item) for item in ijson.items(Utf8Reader(text), "item"))
            return
        own: dict[str, Any] = {}
        is_problem = False
        for key, value in ijson.kvitems(Utf8Reader(text), ""):
            is_problem |= isinstance(value, str) and (
                key == "problem_text" or field_name(key) in PROBLEM_COLUMNS
            )
            if is_problem or not value or not isinstance(value, dict | list):
                own[key] = value
            elif isinstance(value, dict):
                yield key, value
            elif isinstance(value[0], dict):
                yield from ((None, item) for item in value)
            else:
                own[key] = value
        if is_problem:
            yield None, own
        for key in () if is_problem else own:
            account.note("Entries that are not problems were left out", key)


def _row(place: str, item: dict[str, Any], path: Path, account: Account) -> TableRow:
    request = {name: item.pop(name) for name in _REQUEST_FIELDS if name in item}
    names, layout = read_header(tuple(item), path.name)
    account.columns("", [*zip(item, names, strict=True), *((name, name) for name in request)])
    unused = [heading for heading, name in zip(item, names, strict=True) if not name]
    # ijson gives a Decimal, which JSON cannot hold.
    row = TableRow(place, json.loads(json.dumps(request, default=float)), None, layout, unused)
    for name, value in zip(names, item.values(), strict=True):
        if value is None and name in WORK_COLUMNS and set(names) & set(NAME_COLUMNS):
            value = ""  # A student who gave no answer.
        if not name or value is None:
            continue
        if not isinstance(value, list | dict):
            value = as_text(value)
        elif name not in _LISTS or (isinstance(value, dict) and name != "choices"):
            row.fault, value = f"its {name} is not text; give a text or a number", ""
        row.fields[name] = [*row.fields.get(name, []), value] if name == "accept" else value
    return row


def _nothing(_: str) -> None:
    return None
