"""The connection to Redis, and what files and batches have in common there.

Every key of a tenant starts with its name, so no id leads to another's data.

    lookaway:format                 the version of all this
    lookaway:T:files, :batches      ids in order, for lists
    lookaway:T:ID                   a file's or a batch's record
    lookaway:T:ID:data              the lines of a batch's results
    lookaway:T:ID:items             a batch's unfinished items: a stream of spans of its content
    lookaway:T:once:DIGEST          the batch that an idempotency key made
    lookaway:tenants, :T:active     whose turn it is, and which of their batches'
    lookaway:deadlines              when each unfinished batch is to be closed
    lookaway:contents, :usage       when each content is to be removed; each tenant's bytes
    lookaway:content:NAME           its tenant and size, beside :holders and perhaps :pieces
    lookaway:services, :seen        each service's model and tenants, and when it last reported
    lookaway:salt                   for the labels by which an operator names tenants

Records of format 1 are read as they are. They name no content: an upload is in :data, and an item
is in the stream itself, with its images in lookaway:T:ID:images.
"""

import re
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from lookaway.core.errors import LookawayError, NotFound, StoreError
from lookaway.core.json_type import Json

FORMAT = 2
PREFIX = "lookaway"
STAGING_SECONDS = 3600
"""What a request that died had written is gone after this long."""
Record = dict[str, str]
_SCRIPT_PARTS = ("steps.lua", "contents.lua", "queue.lua", "owners.lua")
_BRIEF_SECONDS = 60
"""An outage that lasts longer will not pass by itself."""


def new_id(kind: str) -> str:
    """Ids sort by age, so a cursor still works once its own object is gone."""
    return f"{kind}{time.time_ns():016x}{secrets.token_hex(6)}"


def home_of(tenant: str) -> str:
    return f"{PREFIX}:{tenant}:"


def key_of(tenant: str, object_id: str) -> str:
    if not re.fullmatch(r"(?:file-|batch_)[0-9a-f]{28}", object_id):
        raise NotFound("that is not the id of a file or a batch; list them to see your ids")
    return home_of(tenant) + object_id


class Store:
    def __init__(self, url: str):
        try:
            # No retries: a command whose reply was lost may have been carried out.
            pool = BlockingConnectionPool.from_url(
                url,
                max_connections=32,
                socket_timeout=10,
                socket_connect_timeout=2,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise LookawayError("--redis-url: give redis://, rediss:// or unix://") from None
        self.redis: Any = Redis.from_pool(pool)
        parts = [files("lookaway.batches").joinpath(name).read_text() for name in _SCRIPT_PARTS]
        self._script = self.redis.register_script("\n".join([*parts, "return dispatch()"]))
        self.known_fault: Callable[[], str | None] = lambda: None
        """Why Redis is down, and the cure, from whoever runs it."""
        self._checked = False
        self._down_since: float | None = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Any]:
        try:
            if not self._checked:
                found = await self._script(args=["raise_format", FORMAT])
                if found != str(FORMAT).encode():
                    raise StoreError(
                        f"the batches in this Redis have format {found.decode():.20}, and this "
                        f"release reads {FORMAT}; upgrade Lookaway"
                    )
                self._checked = True
            yield self.redis
            self._down_since = None
        except RedisError as error:
            self._checked = False  # It may come back with other data.
            raise StoreError(self.known_fault() or self._outage(error)) from None

    async def step(self, name: str, first: str, second: Any = "", *rest: Any) -> Any:
        """One of the atomic steps in the Lua files."""
        async with self.connected():
            return await self._script(args=[name, first, second, *rest])

    def _outage(self, error: RedisError) -> str:
        self._down_since = self._down_since or time.monotonic()
        cure = "retry shortly"
        if time.monotonic() - self._down_since > _BRIEF_SECONDS:
            cure = "it has been for over a minute, so its operator should read its log"
        return f"Redis is down or full ({type(error).__name__}); {cure}"

    async def record(self, tenant: str, object_id: str) -> Record:
        async with self.connected() as redis:
            if fields := await redis.hgetall(key_of(tenant, object_id)):
                return _decoded(fields)
        raise NotFound(f"there is no {object_id}; it may have expired or been deleted")

    async def page(
        self,
        tenant: str,
        index: str,
        show: Callable[[Record], Json | None],
        after: str | None,
        limit: int,
        newest_first: bool = True,
    ) -> Json:
        """A list in OpenAI's shape, of the records that `show` does not turn down."""
        key = f"{PREFIX}:{tenant}:{index}"
        shown: list[Json] = []
        start, end = ("+", "-") if newest_first else ("-", "+")
        start = f"({after}" if after else start
        async with self.connected() as redis:
            while len(shown) <= limit:
                found = await redis.zrange(
                    key, start, end, desc=newest_first, bylex=True, offset=0, num=limit + 1
                )
                if not (ids := [object_id.decode() for object_id in found]):
                    break
                reads = redis.pipeline(transaction=False)
                for object_id in ids:
                    reads.hgetall(key_of(tenant, object_id))
                records = await reads.execute()
                if gone := [id_ for id_, record in zip(ids, records, strict=True) if not record]:
                    await redis.zrem(key, *gone)
                shown += filter(None, (show(_decoded(record)) for record in records if record))
                start = f"({ids[-1]}"
        data = shown[:limit]
        first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
        more = len(shown) > limit
        return {
            "object": "list",
            "data": data,
            "first_id": first,
            "last_id": last,
            "has_more": more,
        }


def _decoded(fields: dict[bytes, bytes]) -> Record:
    return {name.decode(): value.decode() for name, value in fields.items()}
