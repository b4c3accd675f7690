"""Runs the chat page in a process of its own, where its rendering cannot delay the API."""

import asyncio
import fcntl
import logging
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lookaway.processes import kill_group, start_python
from lookaway.settings import Settings

logger = logging.getLogger(__name__)


async def keep_page_alive(listener: socket.socket, api_url: str, settings: Settings) -> None:
    with _upload_folder(settings.data_dir) as uploads:
        env = {
            **os.environ,
            "GRADIO_TEMP_DIR": uploads,
            "GRADIO_ANALYTICS_ENABLED": "False",
            "LOOKAWAY_API_KEYS": ",".join(settings.api_keys),
        }
        while True:
            arguments = ["-m", "lookaway_ui", api_url, str(listener.fileno())]
            page = start_python(arguments, env=env, pass_fds=[listener.fileno()], cwd=uploads)
            try:
                while page.poll() is None:
                    await asyncio.sleep(0.5)
            finally:
                kill_group(page)
            logger.error("The page stopped with status %d; restarting it.", page.returncode)
            await asyncio.sleep(3)


@contextmanager
def _upload_folder(data_dir: Path) -> Iterator[str]:
    """Locked while in use, so that a later start can remove the photos of a killed service."""
    for folder in data_dir.glob("lookaway-uploads-*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)
    with tempfile.TemporaryDirectory(prefix="lookaway-uploads-", dir=data_dir) as own, _locked(own):
        yield own


@contextmanager
def _locked(folder: Path | str) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
