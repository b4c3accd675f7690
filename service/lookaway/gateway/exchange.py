"""The HTTP side of a request with a body: a bounded upload, and an end if the client leaves."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lookaway.core.errors import TooSlow, too_large

UPLOAD_PAUSE_SECONDS = 60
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
            upload = self._upload(Headers(scope=scope), receive)
            reply = await self._handler(upload, scope["state"]["tenant"], held)
            if not isinstance(reply, dict):
                start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
                await send(start)
                async for events in reply:
                    await send({"type": "http.response.body", "body": events, "more_body": True})
        if isinstance(reply, dict):
            whole = Response(msgspec.json.encode(reply), media_type="application/json")
            await whole(scope, receive, send)
        else:
            await send({"type": "http.response.body"})

    async def _upload(self, headers: Headers, receive: Receive) -> Upload:
        limit = self._max_mib << 20
        if int(headers.get("content-length", 0)) > limit:
            raise too_large(self._max_mib)
        size, more = 0, True
        while more:
            try:
                async with asyncio.timeout(UPLOAD_PAUSE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise TooSlow(
                    f"the upload paused for {UPLOAD_PAUSE_SECONDS} s; send it again"
                ) from None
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
