"""The bytes of uploads and of batches' items, each stored once, in a folder or else in Redis.

A file and the batches made of it all hold one content, which is removed when the last lets go.
"""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from lookaway.batches.content_folder import ON_DISK, ContentFolder, Span
from lookaway.batches.room import Room
from lookaway.batches.store import PREFIX, STAGING_SECONDS, Store, home_of, new_id
from lookaway.batches.turns import Turns
from lookaway.core.errors import NotFound, StoreError

logger = logging.getLogger(__name__)

_IN_REDIS = "redis-"
_PIECE_BYTES = (64 << 10) - 64
"""With its header, a piece just fills one of the allocator's sizes."""
STEP_BYTES = 16 * _PIECE_BYTES
_LEAST_BYTES = 4096
"""What an empty content counts as."""
_MISSING = (
    "an uploaded file is not in this service's folder; give every service that shares the Redis "
    "the same --files-dir, or upload the file again"
)


class Contents:
    def __init__(self, store: Store, folder: Path | None, room: Room):
        self.store, self.turns = store, Turns()
        self.folder = ContentFolder(folder) if folder else None
        self.room = room
        self._missing: set[str] = set()
        self._sweeping = asyncio.Lock()

    @asynccontextmanager
    async def writing(self, tenant: str) -> AsyncIterator["ContentWriter"]:
        """A new content. Something must hold it before this ends, or it is removed."""
        name = new_id(ON_DISK if self.folder else _IN_REDIS)
        try:
            await self.store.step(
                "begin_content", name, home_of(tenant), STAGING_SECONDS, _LEAST_BYTES
            )
            if self.folder:
                await self.on_disk(tenant, partial(self.folder.create, name))
            yield ContentWriter(self, tenant, name)
        finally:
            await self._release(name, "writer")

    @asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        holder = secrets.token_hex(8)
        try:
            if not await self.store.step("hold", name, holder, STAGING_SECONDS):
                raise NotFound("the file has expired or been deleted; upload it again")
            yield
        finally:
            await self._release(name, holder)

    async def read(self, tenant: str, name: str, spans: Sequence[Span]) -> bytes | None:
        """The spans, joined. None if the content has been removed."""
        data = b""
        if name.startswith(_IN_REDIS):
            data = b"".join([await self._from_redis(name, span) for span in spans])
        elif self.folder:
            with suppress(OSError):
                data = await self.turns.in_thread(tenant, partial(self.folder.read, name, spans))
        if len(data) == sum(length for _, length in spans):
            return data
        async with self.store.connected() as redis:
            if not await redis.exists(f"{PREFIX}:content:{name}:holders"):
                return None
        if name not in self._missing:
            self._missing.add(name)
            logger.error("Cannot read %s: %s.", name, _MISSING)
        raise StoreError(_MISSING)

    async def sweep(self) -> None:
        """Removes those that nothing holds."""
        async with self._sweeping:  # Or each of many callers would remove all of them.
            for name in map(bytes.decode, await self.store.step("due_contents", "")):
                if name.startswith(ON_DISK):
                    if not self.folder:
                        continue  # It is for a service that has the folder.
                    await self.on_disk(name, partial(self.folder.remove, name))
                await self.store.step("forget_content", name)

    async def remove_strays(self, seconds: float) -> None:
        """Files of this age that Redis does not know, as when it has lost data."""
        if folder := self.folder:
            for name in await self.on_disk("strays", partial(folder.older_than, seconds)):
                async with self.store.connected() as redis:
                    if await redis.zscore(f"{PREFIX}:contents", name) is None:
                        await self.on_disk("strays", partial(folder.remove, name))

    async def on_disk[Result](self, turn: str, work: Callable[[], Result]) -> Result:
        try:
            return await self.turns.in_thread(turn, work)
        except OSError as error:
            raise StoreError(
                f"the disk for batches is full or unusable ({error.strerror}); free some space"
            ) from None

    async def _release(self, name: str, holder: str) -> None:
        with suppress(StoreError):  # Then the hold lapses by itself.
            await self.store.step("hold", name, holder, 0)
            await self.sweep()

    async def _from_redis(self, name: str, span: Span) -> bytes:
        start, length = span
        if not length:
            return b""
        first, skipped = divmod(start, _PIECE_BYTES)
        numbers = range(first, (start + length - 1) // _PIECE_BYTES + 1)
        async with self.store.connected() as redis:
            pieces = await redis.hmget(f"{PREFIX}:content:{name}:pieces", list(numbers))
        return b"".join(filter(None, pieces))[skipped : skipped + length]


class ContentWriter:
    def __init__(self, contents: Contents, tenant: str, name: str):
        self._contents, self._tenant, self.name = contents, tenant, name
        self._buffer, self._written = bytearray(), 0

    @property
    def size(self) -> int:
        return self._written + len(self._buffer)

    def add(self, data: bytes | memoryview) -> Span:
        """It stays in memory until `flush`."""
        self._buffer += data
        return self.size - len(data), len(data)

    async def flush(self, last: bool = False) -> None:
        while len(self._buffer) >= STEP_BYTES:
            await self._write(last=False)
        if last:
            await self._write(last=True)

    async def _write(self, last: bool) -> None:
        contents, data = self._contents, bytes(self._buffer[:STEP_BYTES])
        await contents.room.require(self._tenant, content=len(data))
        pieces: list[object] = []
        if folder := contents.folder:
            await contents.on_disk(self._tenant, partial(folder.append, self.name, data, last))
        else:
            for at in range(0, len(data), _PIECE_BYTES):
                pieces += [(self._written + at) // _PIECE_BYTES, data[at : at + _PIECE_BYTES]]
        step = ("grow_content", self.name, len(data), STAGING_SECONDS)
        if not await contents.store.step(*step, *pieces):
            raise StoreError("the upload was lost before its end; send it again")
        del self._buffer[: len(data)]
        self._written += len(data)
