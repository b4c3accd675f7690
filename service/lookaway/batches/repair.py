"""Cuts off the damage that a power cut leaves at the end of Redis's append-only file.

`deploy/helm/lookaway/files/redis.sh` does the same for the chart and for Compose.
"""

import logging
import mmap
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from lookaway.core.errors import StoreError

logger = logging.getLogger(__name__)

COPY_SECONDS = 7 * 86400
_COPY_PREFIX = "damaged-"
_END_OF_WRITE = b"\r\nEXEC\r\n"


def repair(program: str, folder: Path, copy_seconds: int) -> None:
    """What is cut was never acknowledged, since Redis syncs each write before it answers."""
    for unfinished in folder.glob("temp-*.aof"):  # A rewrite that was cut off, with students' work.
        with suppress(OSError):
            unfinished.unlink()
    if not (file := _last_file(folder)) or (sound := _sound_bytes(program, file)) is None:
        return
    copy = folder / f"{_COPY_PREFIX}{int(time.time())}.aof"
    cut = file.stat().st_size - sound
    if _has_writes_after(file, sound):
        raise StoreError(
            f"{file} is damaged at byte {sound:,}, before its end; restore it from a backup, or "
            f"give up all that follows with `truncate -s {sound} {file}`"
        )
    try:
        try:
            _copy(file, copy, 0)
        except OSError:  # On a full disk, the part that is cut will do.
            _copy(file, copy, sound)
        os.truncate(file, sound)
    except OSError as error:
        copy.unlink(missing_ok=True)
        raise StoreError(
            f"the end of {file} is damaged, and no copy can be kept ({error.strerror}); "
            "free some space"
        ) from None
    logger.warning(
        "Cut %d damaged bytes off the end of Redis's file. A copy stays for %.3g days: %s",
        *(cut, copy_seconds / 86400, copy),
    )


def remove_old_copies(folder: Path, copy_seconds: int) -> None:
    """They hold students' work."""
    for copy in folder.glob(f"{_COPY_PREFIX}*.aof"):
        with suppress(OSError):
            if copy.stat().st_mtime < time.time() - copy_seconds:
                copy.unlink()


def _copy(file: Path, copy: Path, start: int) -> None:
    with file.open("rb") as source, copy.open("wb") as kept:
        source.seek(start)
        shutil.copyfileobj(source, kept)
        kept.flush()
        os.fsync(kept)


def _last_file(folder: Path) -> Path | None:
    with suppress(OSError):
        manifest = (folder / "appendonlydir" / "appendonly.aof.manifest").read_bytes()
        if names := re.findall(rb"^file (\S+) .*type i", manifest, re.MULTILINE):
            return folder / "appendonlydir" / os.fsdecode(names[-1])
    return None


def _sound_bytes(program: str, file: Path) -> int | None:
    """None unless Redis's own checker, which is the server under another name, finds damage."""
    check = subprocess.run(["redis-check-aof", file], executable=program, capture_output=True)
    found = re.search(rb"ok_up_to=(\d+)", check.stdout)
    return int(found[1]) if found and check.returncode else None


def _has_writes_after(file: Path, offset: int) -> bool:
    """The write that was torn may have kept its own end, so it takes a second one."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data:
        first = data.find(_END_OF_WRITE, offset)
        return first >= 0 and data.find(_END_OF_WRITE, first + 1) >= 0
