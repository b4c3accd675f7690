"""Bounds what the gateway holds for requests that are under way."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from lookaway.errors import QueueFull


class Queue:
    """Refuses requests past `max_requests`, or when their bodies would pass `memory`."""

    def __init__(self, max_requests: int, memory: int):
        self.requests = 0
        self.body_bytes = 0
        self.max_requests, self.memory = max_requests, memory

    @contextmanager
    def admit(self) -> Iterator["Place"]:
        place = Place(self)
        place.take(requests=1)
        try:
            yield place
        finally:
            place.take(-place.requests, -place.body_bytes)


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
