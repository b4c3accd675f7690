"""Stands between the API keys and Gradio, which itself lets anyone have whatever they can name.

A request passes only if its route is listed here. Each name in it is then either replaced by one
that is private to the key, or checked to be the key's own.
"""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import gradio as gr
import msgspec
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookaway.core.errors import LookawayError, NotFound
from lookaway_ui.event_bodies import Cancellation, Event, check_files, read_body
from lookaway_ui.owner import Owner
from lookaway_ui.sessions import Sessions
from lookaway_ui.uploads import Uploads

_API = "/gradio_api/"
_SAME_FOR_ALL = re.compile(
    r"/(|config|theme\.css|favicon\.ico|manifest\.json|robots\.txt|(assets|static|svelte)/.+)"
)


@dataclass(frozen=True)
class _Share:
    owner: Owner
    sessions: Sessions
    uploads: Uploads


class Gate:
    """Goes inside `Guard`, which names the tenant. Sets `request.state.owner`."""

    def __init__(self, app: ASGIApp, blocks: gr.Blocks):
        self._app, self._blocks = app, blocks
        self._shares: dict[str, _Share] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            share = self._share(scope["state"]["tenant"])
            scope["state"]["owner"] = share.owner
            try:
                await self._route(share, Request(scope, receive), send)
            except LookawayError as error:
                # Gradio's script shows `detail` in a toast.
                await JSONResponse({"detail": str(error)}, error.status)(scope, receive, send)
            except ClientDisconnect:
                pass

    def _share(self, tenant: str) -> _Share:
        if tenant not in self._shares:
            owner = Owner(tenant)
            self._shares[tenant] = _Share(owner, Sessions(self._blocks, owner), Uploads(owner))
        return self._shares[tenant]

    async def _route(self, share: _Share, request: Request, send: Send) -> None:
        owner, path = share.owner, request.scope["path"]

        def private(kind: str) -> str:
            return owner.private_name(kind, request.query_params.get(kind, ""))

        async def forward(path: str = path, body: Any = None, **query: str) -> None:
            await self._forward(request, send, path, query, body)

        match request.method, path.removeprefix(_API) if path.startswith(_API) else None:
            case "GET" | "HEAD", None if _SAME_FOR_ALL.fullmatch(path):
                await forward()
            case "GET" | "HEAD", str(route) if route.startswith("file="):
                owner.check_path(route.removeprefix("file="))
                await self._forward(request, _asking_each_time(send), path, {}, None)
            case "POST", "upload":
                paths = await share.uploads.receive(request, private("upload_id"))
                await JSONResponse(paths)(request.scope, request.receive, send)
            case "GET", "upload_progress":
                await forward(upload_id=private("upload_id"))
            case "GET", "queue/data":
                share.sessions.check_known(session := private("session_hash"))
                await forward(session_hash=session)
            case "GET", str(route) if route.startswith("heartbeat/"):
                session = owner.private_name("session_hash", route.removeprefix("heartbeat/"))
                await forward(f"{_API}heartbeat/{session}")
            case "POST", "queue/join":
                event, size = await read_body(request, Event)
                event.session_hash = owner.private_name("session_hash", event.session_hash)
                check_files(owner, event.data)
                async with share.sessions.admitting(event.session_hash, size):
                    await forward(body=event)
            case "POST", "cancel":
                order, _ = await read_body(request, Cancellation)
                order.session_hash = owner.private_name("session_hash", order.session_hash)
                if not share.sessions.has_event(order.session_hash, order.event_id):
                    order.event_id = ""
                await forward(body=order)
            case "POST", "reset":  # The script sends it after a cancel, and Gradio ignores it.
                await forward(body={"event_id": ""})
            case _:
                raise NotFound("the page has no such address; programs should call the API")

    async def _forward(
        self, request: Request, send: Send, path: str, query: dict[str, str], body: Any
    ) -> None:
        """Gradio gets nothing of the request's own query and body."""
        content = b"" if body is None else msgspec.json.encode(body)
        scope = {**request.scope, "path": path, "query_string": urlencode(query).encode()}
        MutableHeaders(scope=scope)["content-length"] = str(len(content))

        unread = [{"type": "http.request", "body": content}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            while (message := await request.receive())["type"] != "http.disconnect":
                pass
            return message

        await self._app(scope, receive, send)


def _asking_each_time(send: Send) -> Send:
    """Or a shared browser would show a file from its cache to the next key."""

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Cache-Control"] = "private, no-cache"
        await send(message)

    return sending
