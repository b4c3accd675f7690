"""Connections that stay open with nothing happening, which no HTTP client would leave so."""

import socket

import gevent  # type: ignore[import-untyped]
from yarl import URL

from loadtest.traffic.caller import Caller
from loadtest.traffic.outcomes import BROKEN, FINISHED
from lookaway.client.api import streamed
from lookaway.core.json_type import Json
from lookaway.protocol.chat import CHAT

UNREAD = "unread"
"""A stream that began, and whose client then read no more."""
_SMALL_WINDOW = 2048


def stall_upload(caller: Caller) -> None:
    """Sends the start of a body, and waits until the service gives up."""
    _hold(caller, f"POST {CHAT}", b'{"messages": [', 100_000)


def leave_connection_idle(caller: Caller) -> None:
    """Makes one cheap request, and keeps its connection, as a client's pool does."""
    _hold(caller, "GET /v1/models", b"", 0)


def leave_stream_unread(caller: Caller, request: Json) -> None:
    body = streamed(request)
    with caller.recording() as outcome, socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SMALL_WINDOW)
        outcome.status = _send(caller, connection, f"POST {CHAT}", body, len(body))
        if outcome.status == FINISHED:
            outcome.status = UNREAD
            gevent.sleep(caller.seconds - caller.now())


def _hold(caller: Caller, route: str, body: bytes, length: int) -> None:
    with caller.recording() as outcome, socket.socket() as connection:
        outcome.status = _send(caller, connection, route, body, length)
        while connection.recv(1 << 16):
            pass


def _send(caller: Caller, connection: socket.socket, route: str, body: bytes, length: int) -> str:
    """Returns the reply's status, and reads nothing beyond it."""
    url = URL(caller.address.root)
    headers = caller.address.headers | {
        "Host": url.raw_authority,
        "Content-Type": "application/json",
        "Content-Length": str(length),
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection.connect((url.host, url.port))
    connection.sendall(f"{route} HTTP/1.1\r\n{head}\r\n".encode() + body)
    return connection.recv(len("HTTP/1.1 200")).decode()[-3:] or BROKEN
