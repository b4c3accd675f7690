"""Bounds what the gateway and the engine hold for requests that are under way."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from lookaway.errors import QueueFull


class Queue:
    """Refuses requests past `max_requests`, or when their bodies would pass `memory`.

    SGLang expands an image to tens of megabytes as it arrives, however long it will wait. So once
    the images in the engine come to `memory`, later ones wait here, compressed and in order.
    """

    def __init__(self, max_requests: int, memory: int):
        self.requests = 0
        self.body_bytes = 0
        self.max_requests, self.memory = max_requests, memory
        self._engine_bytes = 0
        self._waiting: deque[tuple[int, asyncio.Event]] = deque()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @contextmanager
    def admit(self) -> Iterator["Place"]:
        place = Place(self)
        place.take(requests=1)
        try:
            yield place
        finally:
            place.take(-place.requests, -place.body_bytes)

    @asynccontextmanager
    async def turn(self, image_bytes: int) -> AsyncIterator[None]:
        granted = asyncio.Event()
        entry = (image_bytes, granted)
        if image_bytes:
            self._waiting.append(entry)
            self._grant()
        else:
            granted.set()
        try:
            await granted.wait()
            yield
        finally:
            if granted.is_set():
                self._engine_bytes -= image_bytes
            else:
                self._waiting.remove(entry)
            self._grant()

    def _grant(self) -> None:
        while self._waiting:
            image_bytes, granted = self._waiting[0]
            if self._engine_bytes and self._engine_bytes + image_bytes > self.memory:
                return
            self._waiting.popleft()
            self._engine_bytes += image_bytes
            granted.set()


class Place:
    """One request's share of the queue. Each of its choices counts as a request."""

    def __init__(self, queue: Queue):
        self._queue = queue
        self.requests = 0
        self.body_bytes = 0

    def take(self, requests: int = 0, body_bytes: int = 0) -> None:
        queue = self._queue
        if queue.requests + requests > queue.max_requests:
            raise QueueFull(f"the queue of {queue.max_requests} requests is full; retry shortly")
        if queue.body_bytes + body_bytes > queue.memory:
            raise QueueFull("the memory for queued requests is full; retry shortly")
        self.requests += requests
        queue.requests += requests
        self.body_bytes += body_bytes
        queue.body_bytes += body_bytes

    async def read(self, upload: AsyncIterator[bytes]) -> bytearray:
        body = bytearray()
        async for piece in upload:
            self.take(body_bytes=len(piece))
            body += piece
        return body
