"""Contents as files in a folder. Every call blocks, and keeps no descriptor open."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

ON_DISK = "disk-"
Span = tuple[int, int]
"""An offset and a length."""
_SYNC_BYTES = 32 << 20
"""Syncing gigabytes at once would hold up Redis's own syncs."""


class ContentFolder:
    def __init__(self, path: Path):
        self.path = path

    def create(self, name: str) -> None:
        (self.path / name).touch(mode=0o600)

    def append(self, name: str, data: bytes | bytearray, last: bool) -> None:
        """After the `last`, the file survives a power cut."""
        with (self.path / name).open("r+b") as file:
            before = file.seek(0, os.SEEK_END)
            file.write(data)
            if last or before // _SYNC_BYTES < file.tell() // _SYNC_BYTES:
                file.flush()
                os.fdatasync(file)
        if last:
            folder = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def read(self, name: str, spans: Iterable[Span]) -> bytes:
        with (self.path / name).open("rb", buffering=0) as file:
            return b"".join(os.pread(file.fileno(), length, start) for start, length in spans)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def older_than(self, seconds: float) -> list[str]:
        names = []
        for file in self.path.iterdir():
            with suppress(FileNotFoundError):
                is_ours = re.fullmatch(rf"{ON_DISK}[0-9a-f]{{28}}", file.name)
                if is_ours and file.stat().st_mtime < time.time() - seconds:
                    names.append(file.name)
        return names
