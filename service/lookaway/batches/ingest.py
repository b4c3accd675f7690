"""Checks a batch's lines and queues them, a megabyte at a time, where no worker sees them yet."""

import codecs
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from functools import partial

from cachetools import LRUCache

from lookaway.batches.content_folder import Span
from lookaway.batches.contents import ContentWriter
from lookaway.batches.items import Line, body_at, read_line
from lookaway.batches.queue import BatchQueue
from lookaway.batches.store import STAGING_SECONDS
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json

MAX_ITEMS = 1_000_000
_MAX_ERRORS = 20
LINES_A_STEP = 500
_ENTRY_BYTES = 300
"""What Redis needs for a staged item, beside two copies of its id."""
_REMEMBERED_IMAGES = 10_000

Lines = AsyncIterator[list[bytes]]


@dataclass
class Staged:
    total: int = 0
    queue_bytes: int = 0
    errors: list[Json] = field(default_factory=list)

    def fault(self, line: int | None, code: str, message: str) -> None:
        if len(self.errors) < _MAX_ERRORS:
            self.errors.append({"code": code, "line": line, "message": message, "param": None})


async def lines_of(content: AsyncIterator[bytes], longest: int) -> Lines:
    """A line that is too long is cut just past the limit."""
    unfinished = bytearray()
    async for piece in content:
        first, *others = piece.split(b"\n")
        unfinished += first[: longest + 1 - len(unfinished)]
        if others:
            yield [bytes(unfinished), *others[:-1]]
            unfinished = bytearray(others[-1])
    yield [bytes(unfinished)]


class Intake:
    """With no `copy`, the lines are those of an upload, and its items point into that."""

    def __init__(
        self, queue: BatchQueue, tenant: str, key: str, endpoint: str, copy: ContentWriter | None
    ):
        self._queue, self._tenant, self._key, self._endpoint = queue, tenant, key, endpoint
        self._copy, self._copied = copy, LRUCache[bytes, Span](_REMEMBERED_IMAGES)
        self._staged, self._place, self._offset = Staged(), 0, 0

    async def stage(self, lines: Lines, longest: int) -> Staged:
        staged = self._staged
        async for group in lines:
            for start in range(0, len(group), LINES_A_STEP):
                await self._stage_some(group[start : start + LINES_A_STEP], longest)
                if self._place > 2 * MAX_ITEMS or staged.total > MAX_ITEMS:
                    message = f"send at most {MAX_ITEMS:,} items a batch"
                    staged.fault(None, "too_many_items", message)
                    return staged
                if len(staged.errors) == _MAX_ERRORS:
                    return staged
        if not staged.total and not staged.errors:
            staged.fault(None, "empty_file", "there are no items; give at least one")
        if not staged.errors:
            if self._copy:
                await self._copy.flush(last=True)
            while await self._queue.step("enqueue_staged", self._key, STAGING_SECONDS):
                pass
        return staged

    async def _stage_some(self, lines: list[bytes], longest: int) -> None:
        contents, staged = self._queue.contents, self._staged
        fields = await contents.turns.in_thread(self._tenant, partial(self._read, lines, longest))
        if not fields:
            return
        if self._copy:
            await self._copy.flush()
        await contents.room.require(self._tenant, queued=staged.queue_bytes)
        for repeated in await self._queue.step("stage", self._key, STAGING_SECONDS, *fields):
            message = "an earlier item has the same id; give each its own"
            staged.fault(int(repeated), "duplicate_custom_id", message)

    def _read(self, lines: list[bytes], longest: int) -> list[object]:
        fields: list[object] = []
        for text in lines:
            span = (self._offset, len(text))
            self._place, self._offset = self._place + 1, self._offset + len(text) + 1
            try:
                if len(text) > longest:
                    raise LookawayError(f"it has over {longest >> 20} MiB; send smaller images")
                if not (bare := text.removeprefix(codecs.BOM_UTF8)) or bare.isspace():
                    continue
                line = read_line(self._endpoint, self._place, text)
            except LookawayError as error:
                self._staged.fault(self._place, "invalid_json_line", str(error))
                continue
            name = json.dumps(line.id)
            body = body_at(self._copy_of(line, self._copy) if self._copy else [span])
            self._staged.total += 1
            self._staged.queue_bytes += _ENTRY_BYTES + 2 * len(name) + len(body)
            fields += [name, line.shared, self._place, body]
        return fields

    def _copy_of(self, line: Line, copy: ContentWriter) -> list[Span]:
        """An image that several items show is copied once."""
        spans: list[Span] = []
        for part, digest in line.parts:
            start, length = (digest and self._copied.get(digest)) or copy.add(part)
            if digest:
                self._copied[digest] = start, length
            if spans and sum(spans[-1]) == start:
                start, before = spans.pop()
                length += before
            spans.append((start, length))
        return spans
