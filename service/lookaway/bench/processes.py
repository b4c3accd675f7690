"""Finds the engines of a service that this user started, to call them past the gateway."""

import json
from contextlib import suppress
from pathlib import Path

import psutil

from lookaway.protocol.address import Address


def engine_processes(ancestor: psutil.Process) -> list[psutil.Process]:
    found = []
    for process in ancestor.children(recursive=True):
        with suppress(psutil.Error):
            if "--model-path" in process.cmdline():
                found.append(process)
    # A worker has its parent's command line until it renames itself.
    return [process for process in found if process.parent() not in found]


def address_of(engine: psutil.Process) -> Address:
    """Only the owner of its files can read its key."""
    arguments = engine.cmdline()
    host, port, key_file = (
        arguments[arguments.index(flag) + 1] for flag in ("--host", "--port", "--config")
    )
    return Address(f"http://{host}:{port}", json.loads(Path(key_file).read_text())["api-key"])
