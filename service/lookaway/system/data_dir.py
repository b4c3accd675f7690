"""The data directory, which one service has to itself."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from lookaway.core.errors import LookawayError
from lookaway.system.scratch import sweep

UPLOADS_PREFIX = "lookaway-uploads-"


def make_data_dir(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unusable(folder, error.strerror) from None


def claim_data_dir(folder: Path) -> Path:
    """Locks it until this process ends, and removes what a killed service has left.

    Returns a short name for it: the path of a Unix socket may have only 107 bytes.
    """
    make_data_dir(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise _unusable(folder, "another service uses it") from None
    for uploads in folder.glob(f"{UPLOADS_PREFIX}*"):
        shutil.rmtree(uploads, ignore_errors=True)
    sweep()
    return Path(f"/proc/self/fd/{descriptor}")


def _unusable(folder: Path, cause: str | None) -> LookawayError:
    return LookawayError(f"cannot write in {folder}: {cause}; choose another --data-dir")
