"""The HTTP side of a request with a body: a bounded upload, and an end if the client leaves."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lookaway.core.errors import too_large
from lookaway.protocol.uploads import refuse_if_slow

_PIECE_BYTES = 1 << 18
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
Upload = AsyncGenerator[bytes, None]
Handler = Callable[[Upload, str, AsyncExitStack], Awaitable[dict[str, Any] | AsyncIterator[bytes]]]
"""Gets the body, the tenant, and a stack that is closed after the reply. Returns JSON or events."""


class Exchange(Response):
    """Reads the request as it answers, because Starlette sees no disconnect before a response."""

    def __init__(self, handler: Handler, max_mib: int):
        super().__init__()
        self._handler, self._max_mib = handler, max_mib
        self._uploaded = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answering = asyncio.create_task(self._answer(scope, receive, send))
        listening = asyncio.create_task(self._wait_for_disconnect(receive))
        try:
            await asyncio.wait([answering, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listening.cancel()
            answering.cancel()
        await asyncio.wait([answering])
        if not answering.cancelled():
            answering.result()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as held:
            upload = refuse_if_slow(self._upload(Headers(scope=scope), receive))
            reply = await self._handler(upload, scope["state"]["tenant"], held)
            headers, last = _STREAM_HEADERS, b""
            if isinstance(reply, dict):
                headers, reply, last = _in_pieces(msgspec.json.encode(reply))
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            async for piece in reply:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        # Once the client has all of the reply, the request holds nothing.
        await send({"type": "http.response.body", "body": last})

    async def _upload(self, headers: Headers, receive: Receive) -> Upload:
        limit = self._max_mib << 20
        if int(headers.get("content-length", 0)) > limit:
            raise too_large(self._max_mib)
        size, more = 0, True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise asyncio.CancelledError
            piece, more = message.get("body", b""), message.get("more_body", False)
            if (size := size + len(piece)) > limit:
                raise too_large(self._max_mib)
            yield piece
        self._uploaded.set()

    async def _wait_for_disconnect(self, receive: Receive) -> None:
        await self._uploaded.wait()
        await receive()


def _in_pieces(body: bytes) -> tuple[list[tuple[bytes, bytes]], AsyncIterator[bytes], bytes]:
    """The headers, the pieces but the last, and the last.

    Written at once, a reply that nobody reads would stay in memory with no limit counting it.
    """
    *starts, last = range(0, len(body), _PIECE_BYTES)

    async def pieces() -> AsyncIterator[bytes]:
        for start in starts:
            yield body[start : start + _PIECE_BYTES]

    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    return headers, pieces(), body[last:]
