"""A `redis-server` in the data directory, on a Unix socket."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from redis.asyncio import Redis
from redis.exceptions import RedisError

from lookaway.batches.repair import COPY_SECONDS, remove_old_copies, repair
from lookaway.core.errors import StoreError
from lookaway.system.memory import available_memory
from lookaway.system.processes import start
from lookaway.system.programs import HOW_TO_GET_REDIS, REDIS, find_program
from lookaway.system.restarts import keep_running, until_exit

logger = logging.getLogger(__name__)

REDIS_FOLDER = "redis"
_PURGE_SECONDS = 10
_SOCKET = "redis.sock"
_FAILED_STARTS = 3
_DAMAGED = (
    "Redis's data is damaged, and batches are off until it is repaired; the service's log says how"
)


class PrivateRedis:
    def __init__(self, data_dir: Path, retention_seconds: int = COPY_SECONDS):
        self.folder = data_dir / REDIS_FOLDER
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.url = f"unix://{self.folder / _SOCKET}"
        self.memory = available_memory() // 4
        self.fault: str | None = None
        """Why it is down, if waiting will not help."""
        self._copy_seconds = min(retention_seconds, COPY_SECONDS)
        self._failed_starts = 0

    async def run(self, redis: Redis) -> None:
        """Keeps it alive until cancelled."""
        if not find_program(REDIS):
            self.fault = f"batches need Redis; {HOW_TO_GET_REDIS}"
            logger.warning("Batches are off until there is a Redis: %s.", HOW_TO_GET_REDIS)
        while not (program := find_program(REDIS)):
            await asyncio.sleep(5)
        self.fault = None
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

        folder = self.folder.resolve()

        async def run_once() -> str:
            await self._repair(program, folder)
            self._failed_starts += 1
            process = start([program, *flags], cwd=folder)
            upkeep = asyncio.create_task(self._look_after(redis))
            try:
                await until_exit(process)  # Killing it is safe: what it acknowledged is on disk.
            finally:
                upkeep.cancel()
            stopped = f"Redis stopped (log: {folder / 'redis.log'})"
            if self._failed_starts < _FAILED_STARTS:
                return stopped
            self.fault = "Redis cannot start; the service's log says what its operator can do"
            return (
                f"{stopped}. If the disk is full, free some space. If its data is damaged, restore "
                f"{folder / 'appendonlydir'} from a backup, or remove it and lose all batches."
            )

        await keep_running(run_once, longest_pause=1)

    async def _repair(self, program: str, folder: Path) -> None:
        """Returns once the file is sound, which may take the operator."""
        told = None
        while True:
            remove_old_copies(folder, self._copy_seconds)
            try:
                return await asyncio.to_thread(repair, program, folder, self._copy_seconds)
            except StoreError as error:
                self.fault = _DAMAGED
                if told != (told := str(error)):
                    logger.error("Batches are off: %s.", error)
            await asyncio.sleep(_PURGE_SECONDS)

    async def _look_after(self, redis: Redis) -> None:
        """What is deleted stays in the append-only file until that is rewritten."""
        while self._failed_starts:
            with suppress(RedisError):
                await redis.dbsize()  # Refused until the data is loaded.
                self._failed_starts, self.fault = 0, None
            await asyncio.sleep(0.05)
        purged = None
        while True:
            await asyncio.sleep(_PURGE_SECONDS)
            remove_old_copies(self.folder, self._copy_seconds)
            with suppress(RedisError):
                info = await redis.info("stats", "commandstats")
                deletions = (info["expired_keys"], info.get("cmdstat_unlink", {}).get("calls"))
                if deletions != purged:
                    started = time.monotonic()
                    purged = deletions if await rewrite_file(redis) else purged
                    await asyncio.sleep(20 * (time.monotonic() - started))


async def rewrite_file(redis: Redis) -> bool:
    """Whether it worked."""
    await redis.bgrewriteaof()
    while (state := await redis.info("persistence"))["aof_rewrite_in_progress"]:
        await asyncio.sleep(0.1)
    return bool(state["aof_last_bgrewrite_status"] == "ok")
