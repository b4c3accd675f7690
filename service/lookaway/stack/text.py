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
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    )
    # It can take rare Chinese characters for noise, and then prefer to misread them.
    is_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    found = matches.best()
    refusal = LookawayError(f"{path.name} is not text; save it as CSV or JSONL in UTF-8")
    if found is None:
        raise refusal
    encoding = "utf_8_sig" if is_utf8 and found.encoding != "utf_16" else found.encoding
    try:
        with path.open(encoding=encoding, newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise refusal from None
