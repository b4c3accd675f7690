"""Gives the engine's files in `/dev/shm` names by which whoever started it can remove them.

Decoded images pass from the tokenizer to the scheduler there, and a killed engine leaves them.
"""

import multiprocessing
import os
from pathlib import Path

from sglang.srt.utils import stale_shm_cleanup

from radix_ext.settings import SHARED_FOLDER_VARIABLE


def name_segments() -> None:
    """Segments and semaphores cannot be in a folder, so their names begin with the folder's."""
    if folder := os.environ.get(SHARED_FOLDER_VARIABLE):
        stale_shm_cleanup._SGL_SHM_PREFIX = f"{Path(folder).name}.sgl"
        config = multiprocessing.current_process()._config  # type: ignore[attr-defined]
        config["semprefix"] = f"/{Path(folder).name}.mp"


def move_loads(path: str, ipc_name: str) -> str:
    """SGLang never removes the file through which its schedulers publish their loads."""
    folder = os.environ.get(SHARED_FOLDER_VARIABLE)
    return str(Path(folder, Path(path).name)) if folder else path
