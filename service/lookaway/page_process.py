"""Runs the chat page in a process of its own, where its rendering cannot delay the API."""

import asyncio
import logging
import os
import socket
import tempfile

from lookaway.data_dir import UPLOADS_PREFIX
from lookaway.processes import kill_group, start_python
from lookaway.settings import Settings

logger = logging.getLogger(__name__)


async def keep_page_alive(listener: socket.socket, api_url: str, settings: Settings) -> None:
    with tempfile.TemporaryDirectory(prefix=UPLOADS_PREFIX, dir=settings.data_dir) as uploads:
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
