"""OpenAI's files: uploads, and the results of batches."""

import time
from collections.abc import AsyncIterator

from lookaway.batches.contents import STEP_BYTES, Contents, ContentWriter
from lookaway.batches.store import Record, key_of, new_id
from lookaway.core.errors import NotFound
from lookaway.core.json_type import Json


class Files:
    def __init__(self, contents: Contents):
        self._contents, self._store = contents, contents.store

    async def create(self, tenant: str, name: str, content: ContentWriter, lifetime: int) -> Json:
        await content.flush(last=True)
        file_id, now = new_id("file-"), int(time.time())
        record = {
            "id": file_id,
            "filename": name,
            "purpose": "batch",
            "bytes": str(content.size),
            "content": content.name,
            "created_at": str(now),
            "expires_at": str(now + lifetime),
        }
        fields = [part for pair in record.items() for part in pair]
        await self._store.step("commit_file", key_of(tenant, file_id), "", *fields)
        return _shown(record)

    async def retrieve(self, tenant: str, file_id: str) -> Json:
        return _shown(await self.record(tenant, file_id))

    async def page(
        self, tenant: str, purpose: str | None, after: str | None, limit: int, newest_first: bool
    ) -> Json:
        def show(record: Record) -> Json | None:
            return _shown(record) if purpose in (None, record["purpose"]) else None

        return await self._store.page(tenant, "files", show, after, limit, newest_first)

    async def content(self, tenant: str, record: Record) -> AsyncIterator[bytes]:
        size, file_id = int(record["bytes"]), record["id"]
        gone = NotFound(f"{file_id} was deleted while it was being read")
        if name := record.get("content"):
            for start in range(0, size, STEP_BYTES):
                span = (start, min(STEP_BYTES, size - start))
                if not (data := await self._contents.read(tenant, name, [span])):
                    raise gone
                yield data
            return
        pieces = int(record["pieces"])  # Results, or an upload of format 1.
        step = max(1, pieces * STEP_BYTES // max(size, 1))
        for start in range(0, pieces, step):
            if not (read := await self.pieces(tenant, file_id, start, step)):
                raise gone
            yield b"".join(read)

    async def pieces(self, tenant: str, file_id: str, start: int, count: int) -> list[bytes]:
        """Those of a batch's results are its lines, and can be read before it ends."""
        async with self._store.connected() as redis:
            return await redis.lrange(f"{key_of(tenant, file_id)}:data", start, start + count - 1)

    async def delete(self, tenant: str, file_id: str) -> None:
        await self.record(tenant, file_id)
        await self._store.step("delete_file", key_of(tenant, file_id))
        await self._contents.sweep()

    async def record(self, tenant: str, file_id: str) -> Record:
        if not file_id.startswith("file-"):
            raise NotFound("that is not the id of a file; GET /v1/files lists yours")
        return await self._store.record(tenant, file_id)


def _shown(record: Record) -> Json:
    numbers = {name: int(record[name]) for name in ("bytes", "created_at", "expires_at")}
    texts = {name: record[name] for name in ("id", "filename", "purpose")}
    return {"object": "file", "status": "processed", **texts, **numbers}
