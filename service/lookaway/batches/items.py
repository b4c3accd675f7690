"""An item and its result, as they are stored, for chat batches and for tutoring."""

import codecs
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import msgspec

from lookaway.batches.content_folder import Span
from lookaway.batches.store import new_id
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.chat import CHAT
from lookaway.protocol.error_replies import body_of

TUTOR = "/v1/tutor"
MAX_ID_LENGTH = 512
SAVINGS = (
    *("image_tokens", "kv_reads", "kv_reads_kept", "recomputed_tokens"),
    *("glimpse_tokens", "checks", "rejections", "dropped_tokens"),
)
_CUT = b"\0"
"""Stands around what a body refers to. JSON cannot hold it."""
_MOST_IMAGES = 256
"""Later ones count as text, so a line of a million costs no more than another."""
_SEARCHED_BYTES = 1 << 20
_WEB_URL = re.compile(rb'"(?:url|image|image_url)":\s*"http[^"]*')


class _ChatLine(msgspec.Struct):
    custom_id: str
    url: Literal["/v1/chat/completions"]
    body: msgspec.Raw
    method: Literal["POST"] = "POST"


class _TutorLine(msgspec.Struct):
    id: str | int | None = None
    image: msgspec.Raw = msgspec.Raw(b"null")


class Line(NamedTuple):
    """What taking an item in needs to know of it."""

    id: str
    shared: bytes
    """A name for the image that it may share with others."""
    parts: list[tuple[bytes, bytes | None]]
    """All of the line, cut round its images, each of which has its digest."""


def read_line(endpoint: str, place: int, line: bytes) -> Line:
    try:
        if endpoint == CHAT:
            item_id, shown = _decode(line, _ChatLine).custom_id, b""
        else:
            tutor = _decode(line, _TutorLine)
            item_id, shown = str(place if tutor.id is None else tutor.id), bytes(tutor.image)
    except (ValueError, RecursionError) as error:
        fix = "give one JSON object a line, in UTF-8"
        if endpoint == CHAT and isinstance(error, msgspec.ValidationError):
            fix = f'give each line a custom_id, method "POST", url "{CHAT}" and a body'
        raise LookawayError(f"{error!s:.200}; {fix}") from None
    if _CUT in line or not 0 < len(item_id) <= MAX_ID_LENGTH:
        raise LookawayError(f"give valid JSON, with an id of 1 to {MAX_ID_LENGTH} characters")

    parts = _cut_round_images(line)
    # A tutoring item's problem comes first in its prompt, wherever it stands in the line.
    problem = _cut_round_images(shown) if len(parts) > 3 else []
    if shared := next((digest for _, digest in problem + parts if digest), None):
        return Line(item_id, shared, parts)
    web_url = _WEB_URL.search(line, 0, _SEARCHED_BYTES)
    return Line(item_id, _digest(web_url[0]) if web_url else b"", parts)


def request_in(endpoint: str, line: bytes) -> bytearray:
    """Of a line that `read_line` took."""
    if endpoint == CHAT:
        return bytearray(_decode(line, _ChatLine).body)
    return bytearray(line.removeprefix(codecs.BOM_UTF8))


def _decode[Shape](line: bytes, shape: type[Shape]) -> Shape:
    return msgspec.json.decode(line.removeprefix(codecs.BOM_UTF8), type=shape)


def body_at(spans: list[Span]) -> bytes:
    """The cuts make a worker of format 1 give the item back, as one whose image is gone."""
    return _CUT + msgspec.json.encode(spans) + _CUT


@dataclass(frozen=True)
class Item:
    endpoint: str
    id: str
    place: int
    """Its line in the file, or its place in the list, from 1."""
    body: bytes
    """Where its line is in the batch's content. In format 1, the request without its images."""

    @classmethod
    def from_stored(cls, endpoint: str, stored: bytes) -> Self:
        item_id, place, body = stored.split(b"\n", 2)
        return cls(endpoint, json.loads(item_id), int(place), body)

    @property
    def spans(self) -> list[Span]:
        return msgspec.json.decode(self.body.strip(_CUT), type=list[Span])

    @property
    def image_digests(self) -> list[bytes]:
        return self.body.split(_CUT)[1::2]

    def with_images(self, images: list[bytes]) -> bytearray:
        parts = self.body.split(_CUT)
        parts[1::2] = images
        return bytearray().join(parts)


def _cut_round_images(line: bytes) -> list[tuple[bytes, bytes | None]]:
    parts: list[tuple[bytes, bytes | None]] = []
    done = 0
    for _ in range(_MOST_IMAGES):
        if (start := line.find(b'"data:', done)) < 0 or (end := line.find(b'"', start + 1)) < 0:
            break
        image = line[start:end]
        parts += [(line[done:start], None), (image, _digest(image))]
        done = end
    return [*parts, (line[done:], None)]


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


class Result(NamedTuple):
    file: Literal["output", "error"]
    line: bytes
    amounts: dict[str, int]
    """What it adds to its batch's sums."""


def success(item: Item, reply: Json) -> Result:
    usage, amounts = reply["usage"], Counter(completed=1)
    amounts["input_tokens"] = usage["prompt_tokens"]
    amounts["output_tokens"] = usage["completion_tokens"]
    amounts["cached_tokens"] = usage["prompt_tokens_details"]["cached_tokens"]
    amounts["reasoning_tokens"] = usage.get("reasoning_tokens") or 0
    for sample in reply["choices" if item.endpoint == CHAT else "samples"]:
        report = sample["vision"]
        amounts.update({name: report.get(name, 0) for name in SAVINGS})
        for event in report["events"]:
            amounts["withdrawals"] += event["kind"] == "withdraw"
            amounts["revisits"] += event["kind"] in ("restore", "reprefill")
    if item.endpoint == TUTOR:
        return Result("output", _line(reply | {"id": item.id, "index": item.place - 1}), amounts)
    return Result("output", _chat_line(item, 200, reply), amounts)


def refusal(item: Item, error: LookawayError) -> Result:
    """The item was tried, and is at fault."""
    if item.endpoint == TUTOR:
        return failure(item, error.code, str(error), error.param)
    return Result("error", _chat_line(item, error.status, body_of(error)), {"failed": 1})


def failure(item: Item, code: str, message: str, param: str | None = None) -> Result:
    error = {"code": code, "message": message, "param": param}
    if item.endpoint == TUTOR:  # One list of results, so that one cursor follows a batch.
        fields = {"id": item.id, "index": item.place - 1, "status": "error", "error": error}
        return Result("output", _line(fields), {"failed": 1})
    fields = {"id": new_id("batch_req_"), "custom_id": item.id, "response": None, "error": error}
    return Result("error", _line(fields), {"failed": 1})


def _chat_line(item: Item, status: int, body: Json) -> bytes:
    request_id = new_id("batch_req_")
    response = {"status_code": status, "request_id": request_id, "body": body}
    return _line({"id": request_id, "custom_id": item.id, "response": response, "error": None})


def _line(fields: Json) -> bytes:
    return msgspec.json.encode(fields) + b"\n"
