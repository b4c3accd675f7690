"""A private `lookaway serve`, for a command that finds none running."""

import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lookaway.core.errors import EngineError
from lookaway.protocol.address import Address
from lookaway.system.processes import kill_group, start_python
from lookaway.system.scratch import scratch_folder


@contextmanager
def own_service(flags: Sequence[str], key: str | None = None) -> Iterator[Address]:
    """Yields once it can answer. Its progress and errors go to our standard error."""
    key = key or secrets.token_hex(24)
    fixed = ("--host=127.0.0.1", "--port=0", "--no-page", "--drain-seconds=0")
    with scratch_folder() as folder:
        ready = folder / "ready.json"
        process = start_python(
            ["-m", "lookaway", "serve", *flags, *fixed, f"--ready-file={ready}"],
            env={**os.environ, "LOOKAWAY_API_KEYS": key},
            stdout=subprocess.DEVNULL,
        )
        try:
            while not ready.exists():
                if process.poll() is not None:
                    raise EngineError("the service did not start; the line above says why")
                time.sleep(0.05)
            yield Address(json.loads(ready.read_bytes())["api"], key)
        finally:
            process.terminate()
            try:
                process.wait(15)
            finally:
                kill_group(process)
