"""OpenAI's files: uploads, and the results of batches."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable

from lookaway.batches.store import PREFIX, STAGING_SECONDS, Record, Store, key_of, new_id
from lookaway.core.errors import NotFound
from lookaway.core.json_type import Json

_PIECE_BYTES = 1 << 20


class Files:
    def __init__(self, store: Store):
        self._store = store

    async def create(
        self, tenant: str, name: str, read: Callable[[int], Awaitable[bytes]], lifetime: int
    ) -> Json:
        file_id, now = new_id("file-"), int(time.time())
        key, size, pieces = key_of(tenant, file_id), 0, 0
        async with self._store.connected() as redis:
            while piece := await read(_PIECE_BYTES):
                write = redis.pipeline().rpush(f"{key}:data", piece)
                await write.expire(f"{key}:data", STAGING_SECONDS).execute()
                size, pieces = size + len(piece), pieces + 1
            record = {
                "id": file_id,
                "filename": name,
                "purpose": "batch",
                "bytes": size,
                "pieces": pieces,
                "created_at": now,
                "expires_at": now + lifetime,
            }
            commit = redis.pipeline().hset(key, mapping=record)
            commit.expireat(key, now + lifetime).expireat(f"{key}:data", now + lifetime)
            await commit.zadd(f"{PREFIX}:{tenant}:files", {file_id: 0}).execute()
        return await self.retrieve(tenant, file_id)

    async def retrieve(self, tenant: str, file_id: str) -> Json:
        return _shown(await self._record(tenant, file_id))

    async def page(
        self, tenant: str, purpose: str | None, after: str | None, limit: int, newest_first: bool
    ) -> Json:
        def show(record: Record) -> Json | None:
            return _shown(record) if purpose in (None, record["purpose"]) else None

        return await self._store.page(tenant, "files", show, after, limit, newest_first)

    async def content(self, tenant: str, file_id: str) -> AsyncIterator[bytes]:
        record = await self._record(tenant, file_id)
        pieces = int(record["pieces"])
        step = max(1, pieces * _PIECE_BYTES // max(int(record["bytes"]), 1))
        for start in range(0, pieces, step):
            if not (read := await self.pieces(tenant, file_id, start, step)):
                raise NotFound(f"{file_id} was deleted while it was being read")
            yield b"".join(read)

    async def pieces(self, tenant: str, file_id: str, start: int, count: int) -> list[bytes]:
        """Those of a batch's results are its lines, and can be read before it ends."""
        async with self._store.connected() as redis:
            return await redis.lrange(f"{key_of(tenant, file_id)}:data", start, start + count - 1)

    async def delete(self, tenant: str, file_id: str) -> None:
        await self._record(tenant, file_id)
        key = key_of(tenant, file_id)
        async with self._store.connected() as redis:
            removal = redis.pipeline().unlink(key, f"{key}:data")
            await removal.zrem(f"{PREFIX}:{tenant}:files", file_id).execute()

    async def _record(self, tenant: str, file_id: str) -> Record:
        if not file_id.startswith("file-"):
            raise NotFound("that is not the id of a file; GET /v1/files lists yours")
        return await self._store.record(tenant, file_id)


def _shown(record: Record) -> Json:
    numbers = {name: int(record[name]) for name in ("bytes", "created_at", "expires_at")}
    texts = {name: record[name] for name in ("id", "filename", "purpose")}
    return {"object": "file", "status": "processed", **texts, **numbers}
