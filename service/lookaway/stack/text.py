"""Opens a text file in the encoding that its beginning shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import charset_normalizer

from lookaway.errors import LookawayError

_SAMPLE_BYTES = 16 << 20
_HIGH_BYTES = bytes(range(128, 256))


@contextmanager
def open_text(path: Path, newline: str | None = "") -> Iterator[TextIO]:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rstrip(_HIGH_BYTES)  # The cut may lie inside a character.
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    refusal = LookawayError(f"{path.name} is not text; save it as CSV or JSONL in UTF-8")
    if found is None:
        raise refusal
    encoding = found.encoding.replace("utf_8", "utf_8_sig")
    try:
        with path.open(encoding=encoding, newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise refusal from None
