"""Takes a batch's lines into Redis, a megabyte at a time, where no worker sees them yet."""

import asyncio
import codecs
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from lookaway.batches.items import Item
from lookaway.batches.queue import BatchQueue
from lookaway.batches.store import STAGING_SECONDS
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json

MAX_ITEMS = 1_000_000
_MAX_ERRORS = 20
_LINES_A_STEP = 500

Lines = AsyncIterator[list[bytes]]


@dataclass
class Staged:
    total: int = 0
    errors: list[Json] = field(default_factory=list)

    def fault(self, line: int | None, code: str, message: str) -> None:
        if len(self.errors) < _MAX_ERRORS:
            self.errors.append({"code": code, "line": line, "message": message, "param": None})


async def lines_of(content: AsyncIterator[bytes], longest: int) -> Lines:
    """A line that is too long is cut just past the limit."""
    unfinished, start = bytearray(), codecs.BOM_UTF8
    async for piece in content:
        first, *others = piece.removeprefix(start).split(b"\n")
        start = b""
        unfinished += first[: longest + 1 - len(unfinished)]
        if others:
            yield [bytes(unfinished), *others[:-1]]
            unfinished = bytearray(others[-1])
    yield [bytes(unfinished)]


async def stage(queue: BatchQueue, key: str, endpoint: str, lines: Lines, longest: int) -> Staged:
    staged, place = Staged(), 1
    async for group in lines:
        for start in range(0, len(group), _LINES_A_STEP):
            some = group[start : start + _LINES_A_STEP]
            fields, images = await asyncio.to_thread(_read, staged, endpoint, place, some, longest)
            place += len(some)
            if place > 2 * MAX_ITEMS or staged.total > MAX_ITEMS:
                staged.fault(None, "too_many_items", f"send at most {MAX_ITEMS:,} items a batch")
                return staged
            if images:
                async with queue.store.connected() as redis:
                    write = redis.pipeline().hset(f"{key}:images", mapping=images)
                    await write.expire(f"{key}:images", STAGING_SECONDS).execute()
            for repeated in await queue.step("stage", key, STAGING_SECONDS, *fields):
                staged.fault(
                    int(repeated),
                    "duplicate_custom_id",
                    "an earlier item has the same id; give each its own",
                )
            if len(staged.errors) == _MAX_ERRORS:
                return staged
    if not staged.total and not staged.errors:
        staged.fault(None, "empty_file", "there are no items; give at least one")
    while not staged.errors and await queue.step("enqueue_staged", key, STAGING_SECONDS):
        pass
    return staged


def _read(
    staged: Staged, endpoint: str, first: int, lines: list[bytes], longest: int
) -> tuple[list[object], dict[bytes, bytes]]:
    fields: list[object] = []
    images: dict[bytes, bytes] = {}
    for place, line in enumerate(lines, first):
        if not line or line.isspace():
            continue
        try:
            if len(line) > longest:
                raise LookawayError(f"it has over {longest >> 20} MiB; send smaller images")
            item, shared, its_images = Item.from_line(endpoint, place, line)
        except LookawayError as error:
            staged.fault(place, "invalid_json_line", str(error))
            continue
        staged.total += 1
        fields += [json.dumps(item.id), shared, place, item.body]
        images |= its_images
    return fields, images
