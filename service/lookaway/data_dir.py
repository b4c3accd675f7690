"""The data directory, which one service has to itself."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from lookaway.errors import LookawayError

UPLOADS_PREFIX = "lookaway-uploads-"


def claim_data_dir(folder: Path) -> Path:
    """Locks it until this process ends, and removes the uploads of a service that was killed.

    Returns a short name for it: the path of a Unix socket may have only 107 bytes.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        cause = "another service uses it" if isinstance(error, BlockingIOError) else error.strerror
        raise LookawayError(
            f"cannot write in {folder}: {cause}; choose another --data-dir"
        ) from None
    for uploads in folder.glob(f"{UPLOADS_PREFIX}*"):
        shutil.rmtree(uploads, ignore_errors=True)
    return Path(f"/proc/self/fd/{descriptor}")
