"""How the client fails. The tests of the commands and the page cover how it succeeds."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lookaway.client.answer import Answer
from lookaway.client.api import Client
from lookaway.client.errors import BrokenStream, ErrorEvent, Unreachable
from lookaway.core.errors import EngineError, LookawayError
from lookaway.protocol.address import Address
from lookaway.protocol.events import to_event

WORD = to_event({"choices": [{"delta": {"content": "Hi"}}]})
ERROR = b'{"error": {"message": "it went wrong"}}'


@pytest.fixture
def replies():
    """What a faulty service sends, in order: the status, the body, and how much it leaves out."""
    return []


@pytest.fixture(params=["blocking", "async"])
def chat(request, replies):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body, missing = replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body) + missing))
            self.end_headers()
            self.wfile.write(body)

    async def stream_async(client, answer):
        async with client:
            return [_ async for _ in client.chat_async({}, answer)]

    def ask(patience):
        answer = Answer()
        with Client(Address(f"http://127.0.0.1:{server.server_port}", "key"), patience) as client:
            if request.param == "async":
                asyncio.run(stream_async(client, answer))
            else:
                list(client.chat({}, answer))
        return answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield ask
        server.shutdown()


def test_a_full_queue_is_waited_out(chat, replies):
    replies += [(429, ERROR, 0), (200, WORD, 0)]
    assert chat(patience=30).text == "Hi"


@pytest.mark.parametrize(
    ("reply", "patience", "kind", "says"),
    [
        ((400, ERROR, 0), 30, LookawayError, "it went wrong"),
        ((401, ERROR, 0), 30, EngineError, "LOOKAWAY_API_KEY"),
        ((429, ERROR, 0), 0, EngineError, "it went wrong"),
        ((404, b"<html>", 0), 0, Unreachable, "no Lookaway service answers"),
        ((200, WORD, 9), 30, BrokenStream, "the connection broke"),
        ((200, WORD + b"data: " + ERROR + b"\n\n", 0), 30, ErrorEvent, "it went wrong"),
    ],
)
def test_what_is_not_tried_again(chat, replies, reply, patience, kind, says):
    replies += [reply, (200, WORD, 0)]
    with pytest.raises(LookawayError, match=says) as raised:
        chat(patience)
    assert (raised.type, len(replies)) == (kind, 1)
