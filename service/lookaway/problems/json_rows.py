"""The rows of a JSONL file, or of a JSON list or dictionary, read one at a time."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from lookaway.core.errors import LookawayError
from lookaway.problems.columns import TableRow, as_text, field_names
from lookaway.problems.text import open_text

_REQUEST_FIELDS = ("vision", "n", "hints", "max_tokens", "temperature", "seed")


def line_rows(path: Path) -> Iterator[TableRow]:
    with open_text(path, newline=None) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                # Numbers stay as they were written.
                item = json.loads(line, parse_float=str, parse_int=str)
                fields = _fields(item, path)
            except (ValueError, RecursionError, AttributeError):
                yield TableRow(
                    f"line {number}", {}, "it is not a JSON object; give one on each line"
                )
                continue
            if isinstance(item.get("vision"), dict):
                fields["vision"] = json.loads(line)["vision"]
            yield TableRow(f"line {number}", fields)


def document_rows(path: Path) -> Iterator[TableRow]:
    """In a dictionary, each problem stands under its id."""
    with open_text(path) as text:
        is_list = text.read(4096).lstrip().startswith("[")
        text.seek(0)
        source, number = _Utf8(text), 0
        items = (
            ((None, item) for item in ijson.items(source, "item"))
            if is_list
            else ijson.kvitems(source, "")
        )
        try:
            for number, (key, item) in enumerate(items, 1):
                if not isinstance(item, dict):
                    yield TableRow(
                        f"item {number}", {}, "it is not a JSON object; give one for each problem"
                    )
                    continue
                fields = ({"id": key} if key else {}) | _fields(item, path)
                if "table_for_pd" in item:  # TabMWP does not name its images.
                    fields.setdefault("image", f"tables/{key}.png")
                yield TableRow(f"item {number}", fields)
        except ijson.JSONError:
            raise LookawayError(
                f"{path.name} is not JSON after item {number}; fix it, or name it .jsonl if it "
                "has an object on each line"
            ) from None


class _Utf8:
    """ijson reads bytes."""

    def __init__(self, text: Any):
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size // 4).encode()


def _fields(item: dict[str, Any], path: Path) -> dict[str, Any]:
    pairs = zip(field_names(list(item.keys()), path.name), item.values(), strict=True)
    fields = {
        name: value if isinstance(value, list | dict) else as_text(value)
        for name, value in pairs
        if name and value is not None
    }
    return fields | {name: item[name] for name in _REQUEST_FIELDS if name in item}
