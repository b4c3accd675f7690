"""A reply that nobody reads gives up what it holds. One that is read slowly does not."""

import asyncio
import socket

import pytest
import uvicorn
import uvloop

from lookaway.core.errors import TooSlow
from lookaway.gateway.exchange import Exchange
from lookaway.gateway.unread import end_unread
from lookaway.protocol import uploads

SECONDS = 0.3


async def trickle():
    """So little that it would take an hour to fill the sockets' buffers."""
    while True:
        yield b"data: {}\n\n"
        await asyncio.sleep(0.007)


async def silence():
    yield b"data: {}\n\n"
    await asyncio.Event().wait()


def is_released(reply, read_bytes):
    """Whether the request ends, while its client reads so many bytes at each step."""
    released = asyncio.Event()

    async def handler(upload, tenant, held):
        held.callback(released.set)
        async for _ in upload:
            pass
        return reply()

    async def app(scope, receive, send):
        await Exchange(handler, 1)(scope | {"state": {"tenant": ""}}, receive, send)

    async def run(listener, client):
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        serving = asyncio.create_task(server.serve([listener]))
        watching = asyncio.create_task(end_unread(server.server_state.connections, SECONDS))
        client.sendall(b"POST / HTTP/1.1\r\nHost: a\r\n\r\n")
        client.setblocking(False)
        for _ in range(80):
            await asyncio.sleep(0.01)
            if released.is_set():
                break
            if read_bytes:
                await asyncio.wait([asyncio.create_task(read(client))], timeout=0.01)
        result = released.is_set(), server.server_state.total_requests
        for connection in server.server_state.connections:
            connection.transport.abort()
        server.should_exit = True
        watching.cancel()
        await asyncio.wait_for(serving, 10)
        return result

    async def read(client):
        await asyncio.get_running_loop().sock_recv(client, read_bytes)

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        ended, finished_replies = uvloop.run(run(listener, client))
    assert not finished_replies
    return ended


def whole():
    return {"text": "a" * (16 << 20)}


@pytest.mark.parametrize("reply", [trickle, whole])
def test_a_reply_that_is_not_read_is_ended_and_one_that_is_read_slowly_is_not(reply):
    assert is_released(reply, read_bytes=0)
    assert not is_released(reply, read_bytes=1)


def test_a_reader_that_waits_for_the_model_is_not_cut():
    assert not is_released(silence, read_bytes=1000)


def test_an_upload_that_trickles_is_refused(monkeypatch):
    monkeypatch.setattr(uploads, "UPLOAD_PAUSE_SECONDS", SECONDS)

    async def receive():
        await asyncio.sleep(SECONDS / 10)
        return {"type": "http.request", "body": b" ", "more_body": True}

    async def handler(upload, tenant, held):
        async for _ in upload:
            pass

    scope = {"headers": [], "state": {"tenant": ""}}
    with pytest.raises(TooSlow, match="slower than"):
        asyncio.run(asyncio.wait_for(Exchange(handler, 1)(scope, receive, None), 10))
