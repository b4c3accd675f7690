"""Keeps a child process running."""

import asyncio
import logging
import subprocess
import time
from collections.abc import Awaitable, Callable

from lookaway.system.processes import kill_group

logger = logging.getLogger(__name__)
_STEADY_SECONDS = 60
"""A child that ran this long is not failing again and again."""


async def keep_running(run_once: Callable[[], Awaitable[str]], longest_pause: float) -> None:
    """Calls `run_once` again whenever it returns, which it does with the reason that it stopped.

    The first restart is immediate. If the child keeps failing, the pauses double.
    """
    pause = 0.0
    while True:
        started = time.monotonic()
        logger.error("Restarting: %s", await run_once())
        if time.monotonic() - started > _STEADY_SECONDS:
            pause = 0
        await asyncio.sleep(pause)
        pause = min(2 * pause + 1, longest_pause)


async def until_exit(process: "subprocess.Popen[bytes]") -> int:
    """Its exit status. Its group is killed afterwards, and also if this wait is cancelled."""
    try:
        while process.poll() is None:
            await asyncio.sleep(0.2)
    finally:
        kill_group(process)
    return process.returncode
