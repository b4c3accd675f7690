"""What the gateway asks of its engines, which are one child process or the replicas on Ray."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import aiohttp

from lookaway.core.errors import EngineError
from lookaway.protocol.address import Address
from lookaway.protocol.prometheus import Exposition

# Further apart than SGLang's threshold of 10, so chat takes memory from batch work if it must.
CHAT_PRIORITY, BATCH_PRIORITY = 20, 0
KEEP_ALIVE_SECONDS = 60


@dataclass(frozen=True)
class Capacity:
    """What a started engine says of itself."""

    context_tokens: int
    kv_tokens: int
    kv_token_bytes: int
    running_requests: int


@dataclass
class Footprint:
    """What a request will take of a replica. Tokens are estimates. It quotes nothing."""

    priority: int = CHAT_PRIORITY
    image_bytes: int = 0
    """What its images take in the engine's host memory, for all its choices."""
    tokens: int = 0
    parts: dict[bytes, int] = field(default_factory=dict)
    """A digest of each part that a replica may hold already, and the tokens that this saves."""
    tried: set[str] = field(default_factory=set)
    """The replicas that it has been given."""
    tenant: str = ""
    choices: int = 1


class Assignment(NamedTuple):
    """The replica that a request is to call."""

    address: Address
    lost: asyncio.Future[None]
    """Done once that replica is known to be gone. A dead machine closes no connection."""


class Engines(ABC):
    attempts: ClassVar[int] = 1
    """How many replicas a request may try."""

    def __init__(self) -> None:
        self.on_restart: Callable[[], None] = lambda: None
        self.capacity: Capacity | None = None
        """Of each replica."""
        self.replicas = 0
        """How many can answer."""

    @abstractmethod
    async def run(self) -> None:
        """Keeps `replicas` and `capacity` true, until it is cancelled."""

    @abstractmethod
    def assign(self, footprint: Footprint) -> AbstractAsyncContextManager[Assignment]:
        """Waits until a replica has host memory for the request."""

    @abstractmethod
    async def metrics(self) -> Exposition: ...

    def require_ready(self) -> None:
        if not self.replicas:
            raise EngineError("the engine is starting; try again when /ready answers")

    @contextlib.asynccontextmanager
    async def chat(
        self, assignment: Assignment, body: bytes
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Leaving early closes the connection, which aborts the request in the engine."""
        url, headers = f"{assignment.address.url}/v1/chat/completions", assignment.address.headers
        sending = asyncio.ensure_future(self.session.post(url, data=body, headers=headers))
        try:
            ends: list[asyncio.Future[Any]] = [sending, assignment.lost]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if not sending.done():
                raise engine_stopped()
            with engine_faults():
                response = sending.result()

            def close(_: object) -> None:
                response.close()

            assignment.lost.add_done_callback(close)
            try:
                yield response
            finally:
                assignment.lost.remove_done_callback(close)
        finally:
            if not sending.cancel() and not sending.exception():
                sending.result().release()

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            headers={"Accept-Encoding": "identity", "Content-Type": "application/json"},
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            timeout=aiohttp.ClientTimeout(),
        )


def engine_stopped() -> EngineError:
    return EngineError("the engine stopped before the answer was complete; send it again")


@contextlib.contextmanager
def engine_faults() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError):
        raise engine_stopped() from None
