"""A table's row, and the account of what was and was not read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lookaway.problems.image_sources import ImageSource
from lookaway.problems.layouts import OWN, Layout

_MOST_NAMED = 10
_MOST_COLUMNS = 60
_SAID_AS = {"accept": "accepted key", "response": "work"}


@dataclass
class TableRow:
    place: str
    """As a person would look for it: `row 7`."""
    fields: dict[str, Any]
    fault: str | None = None
    layout: Layout = OWN
    unused: Sequence[str] = ()
    """Its table's columns that were not used."""
    pasted: dict[str, list[ImageSource]] = field(default_factory=dict)
    """The images that lie on it, under `image` or `work_image`."""
    notes: dict[str, str] = field(default_factory=dict)
    """What was done in reading it, each with the details if there are any."""


class Account:
    def __init__(self, has_default_key: bool = False):
        self._has_default_key = has_default_key
        self._columns: dict[str, dict[tuple[str, str | None], None]] = {}
        self._places: dict[str, list[str]] = {}

    def columns(self, sheet: str, uses: Iterable[tuple[str, str | None]]) -> None:
        """Each column's heading, with what it was used as or None."""
        self._columns.setdefault(sheet, {}).update(dict.fromkeys(uses))

    def note(self, what: str, place: str) -> None:
        self._places.setdefault(what, []).append(place)

    def sentences(self) -> list[str]:
        sheets: dict[str, list[str]] = {}
        for sheet, uses in self._columns.items():
            has_key = self._has_default_key or any(name == "key" for _, name in uses)
            said_as = _SAID_AS | {"answer": "work" if has_key else "key"}
            used = [_use(heading, said_as.get(name, name)) for heading, name in uses if name]
            unused = [heading for heading, name in uses if not name]
            text = f"{some_of(used, _MOST_COLUMNS)}. Not used: {some_of(unused, _MOST_COLUMNS)}."
            sheets.setdefault(text, []).append(sheet)
        return [
            f"Columns used{f' in {some_of(names)}' if any(names) else ''}: {text}"
            for text, names in sheets.items()
        ] + [f"{what}: {some_of(places)}." for what, places in self._places.items()]


def some_of(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """On one line, whatever the names hold."""
    shown = ", ".join(" ".join(name[:80].split()) for name in names[:most]) or "none"
    shown = "".join(filter(str.isprintable, shown))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _use(heading: str, name: str) -> str:
    said = f"choice {name}" if name.isupper() else name.replace("_", " ")
    return heading if heading.lower() == said else f"{heading} as {said}"
