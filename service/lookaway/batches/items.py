"""An item and its result, as they are stored, for chat batches and for tutoring."""

import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import msgspec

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
"""Stands around an image's digest in a body. JSON cannot hold it."""
_WEB_URL = re.compile(rb'"(?:url|image|image_url)":\s*"http[^"]*')


class _ChatLine(msgspec.Struct):
    custom_id: str
    url: Literal["/v1/chat/completions"]
    body: msgspec.Raw
    method: Literal["POST"] = "POST"


class _TutorLine(msgspec.Struct):
    id: str | int | None = None
    image: msgspec.Raw = msgspec.Raw(b"null")


@dataclass(frozen=True)
class Item:
    endpoint: str
    id: str
    place: int
    """Its line in the file, or its place in the list, from 1."""
    body: bytes
    """Without its images, which a batch stores once each."""

    @classmethod
    def from_line(
        cls, endpoint: str, place: int, line: bytes
    ) -> tuple[Self, bytes, dict[bytes, bytes]]:
        """Also returns a name for the image that it may share with others, and its images."""
        try:
            if endpoint == CHAT:
                chat = msgspec.json.decode(line, type=_ChatLine)
                item_id, body, shown = chat.custom_id, bytes(chat.body), b""
            else:
                tutor = msgspec.json.decode(line, type=_TutorLine)
                item_id = str(place if tutor.id is None else tutor.id)
                body, shown = line, bytes(tutor.image)
        except (ValueError, RecursionError) as error:
            raise LookawayError(f"{error!s:.200}; give one JSON object a line, in UTF-8") from None
        if _CUT in body or not 0 < len(item_id) <= MAX_ID_LENGTH:
            raise LookawayError(f"give valid JSON, with an id of 1 to {MAX_ID_LENGTH} characters")

        body, images = _without_images(body)
        web_url = _WEB_URL.search(body)
        # A tutoring item's problem comes first in its prompt, wherever it stands in the line.
        problem = _without_images(shown)[1] if len(images) > 1 else {}
        shared = next(iter(problem or images), _digest(web_url[0]) if web_url else b"")
        return cls(endpoint, item_id, place, body), shared, images

    @classmethod
    def from_stored(cls, endpoint: str, stored: bytes) -> Self:
        item_id, place, body = stored.split(b"\n", 2)
        return cls(endpoint, json.loads(item_id), int(place), body)

    @property
    def image_digests(self) -> list[bytes]:
        return self.body.split(_CUT)[1::2]

    def with_images(self, images: list[bytes]) -> bytes:
        parts = self.body.split(_CUT)
        parts[1::2] = images
        return b"".join(parts)


def _without_images(body: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    parts, images, done = [], {}, 0
    while (start := body.find(b'"data:', done)) >= 0 and (end := body.find(b'"', start + 1)) >= 0:
        image = body[start:end]
        images[digest := _digest(image)] = image
        parts += [body[done:start], digest]
        done = end
    return _CUT.join([*parts, body[done:]]), images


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
