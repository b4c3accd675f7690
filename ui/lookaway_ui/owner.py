"""What one API key has to itself on the page: a folder, names and threads."""

import asyncio
import hmac
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradio as gr

from lookaway.core.errors import NotFound

_THREADS = 4


def uploads_folder() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"]).resolve()


class Owner:
    def __init__(self, tenant: str):
        # Salted, because an upload's address must not help to guess the key.
        self._secret = hmac.digest(os.environ["UPLOADS_SALT"].encode(), tenant.encode(), "sha256")
        self.folder = uploads_folder() / self.private_name("folder", "")
        self.folder.mkdir(exist_ok=True)
        self.threads = ThreadPoolExecutor(_THREADS)
        """For decoding and rendering. In a common pool, one key's work would delay another's."""

    @staticmethod
    def of(request: gr.Request) -> "Owner":
        return request.state.owner

    def private_name(self, kind: str, name: str) -> str:
        """Stands for a name that a browser chose. No other key's name leads to it."""
        return hmac.digest(self._secret, ascii((kind, name)).encode(), "sha256")[:16].hex()

    def check_path(self, path: object) -> None:
        """Does not look at the disk, so the refusal tells nothing of other keys' files."""
        if not (
            isinstance(path, str)
            and path.startswith(f"{self.folder}/")
            and path == os.path.normpath(path)
        ):
            raise NotFound("this key has no such file; upload it again")

    async def in_thread[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.threads, function, *arguments)
