"""A `redis-server` in the data directory, on a Unix socket."""

import asyncio
import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

from redis.asyncio import Redis
from redis.exceptions import RedisError

from lookaway.batches.store import Store
from lookaway.core.errors import StoreError
from lookaway.system.memory import available_memory
from lookaway.system.processes import start
from lookaway.system.programs import HOW_TO_GET_REDIS, REDIS, find_program
from lookaway.system.restarts import keep_running, until_exit

logger = logging.getLogger(__name__)

FREE_DISK_MIB = 256
_PURGE_SECONDS = 10
_SOCKET = "redis.sock"


class PrivateRedis:
    def __init__(self, data_dir: Path):
        self._folder = data_dir / "redis"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self.url = f"unix://{self._folder / _SOCKET}"
        self._memory = available_memory() // 4

    async def require_room(self, store: Store, size: int) -> None:
        """Refuses new work while batches that are under way still have room for their results."""
        if not find_program(REDIS):
            raise StoreError(f"batches need Redis; {HOW_TO_GET_REDIS}")
        if shutil.disk_usage(self._folder).free < size + (FREE_DISK_MIB << 20):
            raise StoreError("the disk of the data directory is full; free some space")
        async with store.connected() as redis:
            used = (await redis.info("memory"))["used_memory"]
        if used + size > self._memory:
            raise StoreError("the memory for batches is full; wait, or delete files and batches")

    async def run(self, redis: Redis) -> None:
        """Keeps it alive until cancelled."""
        if not find_program(REDIS):
            logger.warning("Batches are off until there is a Redis: %s.", HOW_TO_GET_REDIS)
        while not (program := find_program(REDIS)):
            await asyncio.sleep(5)
        options = {
            "port": "0",
            "unixsocket": _SOCKET,
            "unixsocketperm": "600",
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "loglevel": "warning",
            "logfile": "redis.log",
            "crash-log-enabled": "no",  # It would quote the last command.
        }
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]

        async def run_once() -> str:
            process = start([program, *flags], cwd=self._folder.resolve())
            purging = asyncio.create_task(_purge_deleted(redis))
            try:
                await until_exit(process)  # Killing it is safe: what it acknowledged is on disk.
            finally:
                purging.cancel()
            return f"Redis stopped (log: {self._folder.resolve() / 'redis.log'})"

        await keep_running(run_once, longest_pause=1)


async def _purge_deleted(redis: Redis) -> None:
    """What is deleted stays in the append-only file until that is rewritten."""
    purged = None
    while True:
        await asyncio.sleep(_PURGE_SECONDS)
        with suppress(RedisError):
            info = await redis.info("stats", "commandstats")
            deletions = (info["expired_keys"], info.get("cmdstat_unlink", {}).get("calls"))
            if deletions == purged:
                continue
            started = time.monotonic()
            await redis.bgrewriteaof()
            while (state := await redis.info("persistence"))["aof_rewrite_in_progress"]:
                await asyncio.sleep(0.1)
            if state["aof_last_bgrewrite_status"] == "ok":
                purged = deletions
            await asyncio.sleep(20 * (time.monotonic() - started))
