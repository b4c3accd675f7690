"""Opens a text file in the encoding that its beginning shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from lookaway.core.errors import LookawayError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 16 << 20


@contextmanager
def open_text(path: Path, newline: str | None = "") -> Iterator[TextIO]:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES)
    try:
        with path.open(encoding=found["encoding"] or "utf-8-sig", newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise LookawayError(f"{path.name} is not text; save it as CSV or JSONL in UTF-8") from None


class Utf8Reader:
    """Gives a text file as bytes, which is what ijson reads."""

    def __init__(self, text: TextIO):
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size // 4).encode()
