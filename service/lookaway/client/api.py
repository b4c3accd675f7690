"""The client of the public API. It can also call an engine directly, whose chat API is alike."""

import hashlib
import json
import time
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Self

import aiohttp
import httpx
import msgspec
import tenacity

from lookaway.client.answer import Answer
from lookaway.client.errors import BrokenStream, ErrorEvent, Unreachable, may_pass, refusal
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.address import Address
from lookaway.protocol.chat import CHAT
from lookaway.protocol.events import EventBuffer, parse_events

COUNT_EACH_CHUNK = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
"""Request fields with which an `Answer` can place its events in its text."""
_JSON = {"Content-Type": "application/json"}
_CALL_SECONDS = 300


@dataclass(frozen=True)
class ModelCard:
    """The served model, as /v1/models describes it."""

    id: str
    reasons: bool
    default_after: int
    max_pixels: int
    max_body_bytes: int
    kv_token_bytes: int | None
    profile: Json
    created: int = 0
    """When the service started, in seconds since 1970."""


class Client:
    """Use it in `with`, or in `async with` for the methods that end in `_async`.

    For `patience` seconds it retries a call that finds the service down or full. A stream that has
    begun is never retried.
    """

    def __init__(self, address: Address, patience: float = 0, keep_alive: bool = True):
        self._address = address
        self._headers = {} if keep_alive else {"Connection": "close"}
        self._retries: dict[str, Any] = {
            "retry": tenacity.retry_if_exception(may_pass),
            "stop": tenacity.stop_after_delay(patience),
            "wait": tenacity.wait_fixed(1),
            "reraise": True,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    async def __aenter__(self) -> Self:
        # aiohttp, because with hundreds of streams httpx would take much of a core.
        self._session = aiohttp.ClientSession(
            headers=self._address.headers | self._headers | _JSON,
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    def call(self, method: str, path: str, **request: Any) -> Json:
        """`request` holds httpx's arguments."""
        try:
            return self._send(method, path, timeout=_CALL_SECONDS, **request).json()
        except ValueError:
            raise Unreachable(self._address.root) from None

    def model_card(self) -> ModelCard:
        try:
            return msgspec.convert(self.call("GET", "/v1/models/default"), ModelCard)
        except msgspec.ValidationError:
            raise Unreachable(self._address.root) from None

    def whole_chat(self, request: Json) -> Json:
        return self._send("POST", CHAT, json={"model": "default", **request}).json()

    def chat(self, request: Json, answer: Answer) -> Generator[None, None, None]:
        """Streams a chat into `answer`, and yields after each chunk."""
        started = time.perf_counter()
        with closing(self.events(CHAT, streamed(request))) as chunks:
            for chunk in chunks:
                answer.add(chunk, time.perf_counter() - started)
                yield

    async def chat_async(self, request: Json, answer: Answer) -> AsyncGenerator[None, None]:
        started = time.perf_counter()
        async with aclosing(self.events_async(CHAT, streamed(request))) as chunks:
            async for chunk in chunks:
                answer.add(chunk, time.perf_counter() - started)
                yield

    def events(self, path: str, body: bytes) -> Generator[Json, None, None]:
        """Posts `body`, and yields the reply's events. Closing this hangs up."""
        response = self._send("POST", path, stream=True, content=body, headers=_JSON)
        buffer = EventBuffer()
        with closing(response), _errors_as(BrokenStream()):
            for received in response.iter_bytes():
                yield from _checked(buffer.feed(received))

    async def events_async(self, path: str, body: bytes) -> AsyncGenerator[Json, None]:
        async def send() -> aiohttp.ClientResponse:
            url = self._address.root
            with _errors_as(Unreachable(url)):
                response = await self._session.post(url + path, data=body)
                if not response.ok:
                    raise refusal(response.status, await response.read(), url)
            return response

        response: aiohttp.ClientResponse = await tenacity.AsyncRetrying(**self._retries)(send)
        buffer = EventBuffer()
        async with response:
            with _errors_as(BrokenStream()):
                async for received in response.content.iter_any():
                    for chunk in _checked(buffer.feed(received)):
                        yield chunk

    def create_chat_batch(self, lines: bytes | IO[bytes]) -> Json:
        """Uploads a JSONL file of requests, and makes a batch of it."""
        file = self.call("POST", "/v1/files", data={"purpose": "batch"}, files={"file": lines})
        order = {"input_file_id": file["id"], "endpoint": CHAT}
        try:
            return self.call("POST", "/v1/batches", json=order)
        except LookawayError:
            self.delete_file(file["id"])
            raise

    def create_tutoring_batch(self, items: list[bytes], run: str) -> Json:
        """The same items in the same `run` give the same batch, so a lost reply costs nothing."""
        body = b'{"items":[' + b",".join(items) + b"]}"
        headers = _JSON | {"Idempotency-Key": f"{run} {hashlib.sha256(body).hexdigest()}"}
        return self.call("POST", "/v1/tutor/batches", content=body, headers=headers)

    def tutoring_results(self, batch_id: str, offset: int) -> Json:
        query = {"offset": offset, "limit": 1000}
        return self.call("GET", f"/v1/tutor/batches/{batch_id}/results", params=query)

    def batch(self, batch_id: str) -> Json:
        return self.call("GET", f"/v1/batches/{batch_id}")

    def cancel_batch(self, batch_id: str) -> Json:
        return self.call("POST", f"/v1/batches/{batch_id}/cancel")

    def delete_batch(self, batch_id: str) -> None:
        self.call("DELETE", f"/v1/batches/{batch_id}")

    def file_content(self, file_id: str) -> bytes:
        return self._send("GET", f"/v1/files/{file_id}/content", timeout=_CALL_SECONDS).content

    def delete_file(self, file_id: str) -> None:
        self.call("DELETE", f"/v1/files/{file_id}")

    @cached_property
    def _http(self) -> httpx.Client:
        with _errors_as(Unreachable(self._address.root)):
            http = self._address.client()
        http.headers.update(self._headers)
        return http

    def _send(self, method: str, path: str, stream: bool = False, **request: Any) -> httpx.Response:
        def send() -> httpx.Response:
            http, url = self._http, self._address.root
            with _errors_as(Unreachable(url)):
                response = http.send(http.build_request(method, path, **request), stream=stream)
                if not response.is_success:
                    raise refusal(response.status_code, response.read(), url)
            return response

        return tenacity.Retrying(**self._retries)(send)


def streamed(request: Json) -> bytes:
    """The body of a streamed chat that ends with its `usage`."""
    fields = {"model": "default", "stream": True, "stream_options": {"include_usage": True}}
    return json.dumps(fields | request).encode()


def _checked(events: bytes) -> Iterator[Json]:
    for chunk in parse_events(events):
        if "error" in chunk:
            raise ErrorEvent(" ".join(chunk["error"]["message"].split())[:500])
        yield chunk


@contextmanager
def _errors_as(error: Exception) -> Iterator[None]:
    try:
        yield
    except (httpx.TransportError, httpx.InvalidURL, aiohttp.ClientError):
        raise error from None
