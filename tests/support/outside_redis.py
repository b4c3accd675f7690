"""A Redis started by the script that Compose and the chart share, but on a Unix socket."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from lookaway.system.programs import REDIS, find_program

SCRIPT = Path(__file__).parents[2] / "deploy/helm/lookaway/files/redis.sh"


@contextmanager
def outside_redis(folder, password="store", **env):
    """Yields its process and URL, once it listens or has exited."""
    (tools := folder / "bin").mkdir(parents=True, exist_ok=True)
    program, socket = find_program(REDIS), folder / "s"
    (tools / REDIS).write_text(f'#!/bin/sh\nexec {program} --port 0 --unixsocket s "$@"')
    (tools / REDIS).chmod(0o700)
    with suppress(FileExistsError):
        (tools / "redis-check-aof").symlink_to(program)
    socket.unlink(missing_ok=True)
    env |= {"PATH": f"{tools}:{os.defpath}", "REDISCLI_AUTH": password}
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            ["sh", SCRIPT], cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while server.poll() is None and not socket.exists():
            time.sleep(0.01)
        # The path of a Unix socket must be short.
        yield server, f"unix://:{password}@/proc/{server.pid}/cwd/s"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
