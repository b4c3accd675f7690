"""Opens a service's files and batches from another process, whether or not the service runs."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from lookaway.batches.owners import Owners
from lookaway.batches.private_redis import REDIS_FOLDER, rewrite_file
from lookaway.batches.storage import Storage
from lookaway.core.errors import LookawayError, StoreError
from lookaway.core.settings import Settings
from lookaway.system.data_dir import claim_data_dir

_START_SECONDS = 120
"""Redis reads all of its file first."""


@asynccontextmanager
async def open_owners(settings: Settings) -> AsyncIterator[Owners]:
    """For a stopped service it runs the private Redis, and keeps the data directory locked."""
    folder, is_stopped = settings.data_dir, False
    if not settings.redis_url:
        if not os.access(folder / REDIS_FOLDER, os.R_OK):
            raise LookawayError(
                f"there are no batches in {folder} that this user can read; give the service's "
                "--data-dir, or set LOOKAWAY_REDIS_URL"
            )
        try:
            folder, is_stopped = claim_data_dir(folder), True
        except LookawayError:  # The service has it. A socket's path must be short.
            folder = Path(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}")
    storage = Storage(settings, folder)
    async with AsyncExitStack() as held:
        held.push_async_callback(storage.store.redis.aclose)
        if storage.private and is_stopped:
            server = asyncio.create_task(storage.private.run(storage.store.redis))
            held.push_async_callback(asyncio.wait, [server])
            held.callback(server.cancel)
            await _until_up(storage)
        yield Owners(storage.contents)
        if is_stopped:
            async with storage.store.connected() as redis:
                if not await rewrite_file(redis):
                    raise StoreError("Redis could not rewrite its file; free some disk space")


async def _until_up(storage: Storage) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while not storage.store.known_fault():
                with suppress(StoreError):
                    async with storage.store.connected():
                        return
                await asyncio.sleep(0.05)
