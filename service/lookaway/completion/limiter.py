"""Bounds what the gateway holds for requests that are under way."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from lookaway.core.errors import QueueFull


class Limiter:
    """Refuses requests past `max_requests`, or when their bodies would pass `memory`."""

    def __init__(self, max_requests: int, memory: int):
        self.requests = 0
        self.body_bytes = 0
        self.max_requests, self.memory = max_requests, memory

    @contextmanager
    def admit(self, tenant: str = "") -> Iterator["Reservation"]:
        reservation = Reservation(self, tenant)
        reservation.take(requests=1)
        try:
            yield reservation
        finally:
            reservation.take(-reservation.requests, -reservation.body_bytes)


class Reservation:
    """One request's share of the limiter. Each of its choices counts as a request."""

    def __init__(self, limiter: Limiter, tenant: str):
        self._limiter, self.tenant = limiter, tenant
        self.requests = 0
        self.body_bytes = 0

    def take(self, requests: int = 0, body_bytes: int = 0) -> None:
        limiter = self._limiter
        if limiter.requests + requests > limiter.max_requests:
            raise QueueFull(f"the queue of {limiter.max_requests} requests is full; retry shortly")
        if limiter.body_bytes + body_bytes > limiter.memory:
            raise QueueFull("the memory for queued requests is full; retry shortly")
        self.requests += requests
        limiter.requests += requests
        self.body_bytes += body_bytes
        limiter.body_bytes += body_bytes

    async def read(self, upload: AsyncIterator[bytes]) -> bytearray:
        body = bytearray()
        async for piece in upload:
            self.take(body_bytes=len(piece))
            body += piece
        return body
