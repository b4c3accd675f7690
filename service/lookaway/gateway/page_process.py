"""Runs the chat page in a process of its own, where its rendering cannot delay the API."""

import os
import secrets
import socket
import tempfile

from lookaway.core.settings import Settings
from lookaway.system.data_dir import UPLOADS_PREFIX
from lookaway.system.processes import start_python
from lookaway.system.restarts import keep_running, until_exit


async def keep_page_alive(listener: socket.socket, api_url: str, settings: Settings) -> None:
    with tempfile.TemporaryDirectory(prefix=UPLOADS_PREFIX, dir=settings.data_dir) as uploads:
        env = {
            **os.environ,
            "GRADIO_TEMP_DIR": uploads,
            "TMPDIR": uploads,
            # Made here, so that each key finds its files again when the page has been restarted.
            "UPLOADS_SALT": secrets.token_hex(),
            "GRADIO_ANALYTICS_ENABLED": "False",
            "LOOKAWAY_API_KEYS": ",".join(settings.api_keys),
        }
        arguments = ["-m", "lookaway_ui", api_url, str(listener.fileno())]

        async def run_once() -> str:
            page = start_python(arguments, env=env, pass_fds=[listener.fileno()], cwd=uploads)
            return f"the page stopped with status {await until_exit(page)}"

        await keep_running(run_once, longest_pause=3)
