"""Bounds what the gateway holds for requests that are under way."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from lookaway.core.errors import QueueFull
from lookaway.core.shares import Shares


class Limiter:
    """Refuses what passes a tenant's share of `max_requests`, or of the `memory` for bodies."""

    def __init__(self, max_requests: int, memory: int):
        self._requests, self._body_bytes = Shares(max_requests), Shares(memory)

    @property
    def requests(self) -> int:
        return self._requests.total

    @property
    def body_bytes(self) -> int:
        return self._body_bytes.total

    @contextmanager
    def admit(self, tenant: str) -> Iterator["Reservation"]:
        reservation = Reservation(tenant, self._requests, self._body_bytes)
        reservation.take(requests=1)
        try:
            yield reservation
        finally:
            reservation.take(-reservation.requests, -reservation.body_bytes)


class Reservation:
    """One request's share of the limiter. Each of its choices counts as a request."""

    def __init__(self, tenant: str, requests: Shares, body_bytes: Shares):
        self._tenant, self._all_requests, self._all_body_bytes = tenant, requests, body_bytes
        self.requests = 0
        self.body_bytes = 0

    def take(self, requests: int = 0, body_bytes: int = 0) -> None:
        if not self._all_requests.allows(self._tenant, requests):
            raise QueueFull(
                f"the queue of {self._all_requests.limit} requests is full; retry shortly"
            )
        if not self._all_body_bytes.allows(self._tenant, body_bytes):
            raise QueueFull("the memory for queued requests is full; retry shortly")
        self.requests += requests
        self._all_requests.add(self._tenant, requests)
        self.body_bytes += body_bytes
        self._all_body_bytes.add(self._tenant, body_bytes)

    async def read(self, upload: AsyncIterator[bytes]) -> bytearray:
        body = bytearray()
        async for piece in upload:
            self.take(body_bytes=len(piece))
            body += piece
        return body
