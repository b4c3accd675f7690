"""Writes a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def replacing(path: Path, encoding: str) -> Iterator[TextIO]:
    """An interrupted write leaves the last whole file."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w", encoding=encoding, errors="replace", newline="") as file:
        yield file
    draft.replace(path)
