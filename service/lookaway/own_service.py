"""A private `lookaway serve`, for a command that finds none running."""

import os
import re
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lookaway.address import Address
from lookaway.errors import EngineError
from lookaway.processes import kill_group, start_python


@contextmanager
def own_service(flags: Sequence[str], key: str | None = None) -> Iterator[Address]:
    """Yields once it can answer. Its progress and errors go to our standard error."""
    key = key or secrets.token_hex(24)
    fixed = ("--host=127.0.0.1", "--port=0", "--no-page", "--drain-seconds=0")
    process = start_python(
        ["-m", "lookaway", "serve", *flags, *fixed],
        env={**os.environ, "LOOKAWAY_API_KEYS": key},
        stdout=subprocess.PIPE,
    )
    assert process.stdout
    try:
        said = b""
        while not said.endswith(b"Ready.\n"):
            if not (line := process.stdout.readline()):
                raise EngineError("the service did not start; the line above says why")
            said += line
        yield Address(re.findall(r"API: +(\S+)/v1", said.decode())[0], key)
    finally:
        process.terminate()
        try:
            process.wait(15)
        finally:
            kill_group(process)
