"""Says why a replica is no longer watched."""

import asyncio
import logging

import aiohttp

from lookaway.core.errors import EngineError
from lookaway.engine.replica import Replica

logger = logging.getLogger(__name__)
_EXIT_POLLS, _POLL_SECONDS = 20, 0.1


async def why_it_ended(replica: Replica, error: BaseException | None) -> EngineError:
    """`error` ended the watch. Without one, the process has exited."""
    if isinstance(error, EngineError):
        return error
    is_cut_off = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError)
    for _ in range(_EXIT_POLLS if is_cut_off else 0):
        # A dying engine drops its connections a moment before it exits.
        if replica.process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
    failure = replica.failure()  # It also keeps the log.
    if error is None or (is_cut_off and replica.process.poll() is not None):
        return failure
    logger.error("Watching the engine failed.", exc_info=error)
    cause = f"{type(error).__name__}: {error}"
    return EngineError(f"watching the engine failed with {cause:.300} (log: {replica.log_path})")
