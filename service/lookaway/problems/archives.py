"""Opens and unpacks zips, within limits."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lookaway.core.errors import LookawayError

MAX_ZIP_GIB = 16
MAX_ZIP_FILES = 200_000
_UTF8_FLAG = 0x800


@contextmanager
def opened_zip(path: Path, fix: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_ZIP_GIB << 30 or len(members) > MAX_ZIP_FILES:
                raise LookawayError(
                    f"{path.name} holds over {MAX_ZIP_GIB} GiB or {MAX_ZIP_FILES:,} files; split it"
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, UnicodeDecodeError):
        raise LookawayError(f"{path.name} is damaged or has a password; {fix}") from None


def unpack(path: Path, folder: Path) -> Path:
    with opened_zip(path, "unpack it first") as archive:
        members, names = archive.infolist(), set()
        for member in members:
            member.filename = name = _name(member).replace("\\", "/")
            if name in names and not member.is_dir():
                raise LookawayError(f"{path.name} holds two files called {name}; rename one")
            names.add(name)
        archive.extractall(folder, members)
    return folder


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without saying so, and zipfile then takes it for DOS's code."""
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename
