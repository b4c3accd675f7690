"""The HTTP side of a chat request: a bounded upload, and an end when the client leaves."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import msgspec
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from lookaway.errors import TooSlow
from lookaway.gateway.service import ChatService
from lookaway.gateway.translate import too_large

UPLOAD_PAUSE_SECONDS = 60
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class ChatExchange(Response):
    """Reads the request as it answers, because Starlette sees no disconnect before a response."""

    def __init__(self, service: ChatService):
        super().__init__()
        self._service = service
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
            reply = await self._service.answer(upload, scope["state"]["tenant"], held)
            if isinstance(reply, dict):
                whole = Response(msgspec.json.encode(reply), media_type="application/json")
                await whole(scope, receive, send)
                return
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            async for events in reply:
                await send({"type": "http.response.body", "body": events, "more_body": True})
        await send({"type": "http.response.body"})

    async def _upload(self, headers: Headers, receive: Receive) -> AsyncIterator[bytes]:
        settings = self._service.settings
        if int(headers.get("content-length", 0)) > settings.max_body_bytes:
            raise too_large(settings)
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
            if (size := size + len(piece)) > settings.max_body_bytes:
                raise too_large(settings)
            yield piece
        self._uploaded.set()

    async def _wait_for_disconnect(self, receive: Receive) -> None:
        await self._uploaded.wait()
        await receive()
