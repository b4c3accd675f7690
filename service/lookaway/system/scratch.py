"""Temporary folders that go with their process or, if it is killed, with the next one's start."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SHARED_MEMORY = Path("/dev/shm")
SHORT_TEMP = Path("/tmp")
"""For a folder of Unix sockets, whose paths may have only 107 bytes."""
_PREFIX = "lookaway-tmp-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder. Files beside it that have its name in theirs are removed with it."""
    sweep()
    folder, lock = _make_locked(parent or Path(tempfile.gettempdir()))
    try:
        yield folder
    finally:
        _remove(folder)
        os.close(lock)


def sweep() -> None:
    """The kernel releases a dead process's locks, so an unlocked folder has no owner."""
    for parent in {SHARED_MEMORY, SHORT_TEMP, Path(tempfile.gettempdir())}:
        for folder in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                lock = _open(folder)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.fstat(lock).st_uid == os.getuid():
                        _remove(folder)
                finally:
                    os.close(lock)


def _make_locked(parent: Path) -> tuple[Path, int]:
    """Another process's sweep can remove a new folder before it is locked."""
    while True:
        folder = parent / f"{_PREFIX}{secrets.token_hex(4)}"
        folder.mkdir(0o700)
        with suppress(FileNotFoundError):
            lock = _open(folder)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.exists():
                return folder, lock
            os.close(lock)


def _open(folder: Path) -> int:
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _remove(folder: Path) -> None:
    for file in folder.parent.glob(f"*{folder.name}.*"):
        with suppress(OSError):
            file.unlink()
    shutil.rmtree(folder, ignore_errors=True)
