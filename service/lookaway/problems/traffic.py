"""Reads traffic: chat requests with no answer keys, bare or as the lines of an OpenAI batch."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import ijson

from lookaway.core.digests import digest_of
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.images.data_urls import is_data_url
from lookaway.problems.columns import field_name
from lookaway.problems.image_sources import Finder, ImageSource
from lookaway.problems.text import Utf8Reader, open_text
from lookaway.protocol.chat import CHAT, ChatRequest, ImagePart, TextPart
from lookaway.protocol.parsing import parse

_REPLACED = ("model", "vision", "stream", "stream_options", "n")
"""Each request goes to the model under test, once under each policy, for one streamed answer."""
_SAMPLE_CHARACTERS = 1 << 20
_OWN_FIELDS = {"messages", "custom_id", "body"}
_SIGN = re.compile(r'[{,]\s*"(messages|custom_id)"\s*:')


@dataclass(frozen=True)
class RecordedRequest:
    id: str
    place: str
    file: Path
    """Holds the body, so that traffic of any size takes little memory."""
    repeat: int
    """How many earlier requests have the same body."""

    def body(self) -> Json:
        return json.loads(self.file.read_bytes())

    def digest(self, *more: object) -> str:
        return digest_of(self.file.name, self.repeat, more)

    @property
    def question(self) -> str:
        """The text of the user's last message."""
        messages = parse(ChatRequest, self.body()).messages
        parts = next((each.parts for each in reversed(messages) if each.role == "user"), [])
        return "\n".join(part.text for part in parts if isinstance(part, TextPart))

    @property
    def images(self) -> list[ImageSource]:
        finder, found = Finder(self.file.parent, None, self.file.parent), []
        for message in parse(ChatRequest, self.body()).messages:
            for url in (p.image_url.url for p in message.parts if isinstance(p, ImagePart)):
                found += finder.find(url) if is_data_url(url) else [ImageSource(url, url)]
        return found


def is_traffic(path: Path) -> bool:
    """By its content. A table of problems may have a column of messages too, but also a key."""
    with suppress(OSError, LookawayError), open_text(path) as text:
        if _SIGN.search(text.read(_SAMPLE_CHARACTERS)):
            with closing(_records(path)) as records:
                fields = [set(each) for _, each in islice(records, 100) if isinstance(each, dict)]
            if first := next((each for each in fields if each & _OWN_FIELDS), None):
                return not {"key", "answer"} & set(map(field_name, first))
            return not fields and "json" in path.suffix.lower()  # `read_traffic` says what broke.
    return False


def read_traffic(
    path: Path, scratch: Path, limit: int | None
) -> tuple[list[RecordedRequest], dict[str, str]]:
    """The requests that can be sent, and why the others cannot, by their places."""
    requests, faults = [], {}
    ids: set[str] = set()
    bodies: Counter[Path] = Counter()
    scratch.mkdir(parents=True, exist_ok=True)
    for place, record in islice(_records(path), limit):
        try:
            body = _body(record)
        except LookawayError as error:
            faults[place] = str(error)
            continue
        file = scratch / digest_of(body)
        file.write_text(json.dumps(body))
        id = place if record.get("custom_id") in (None, "") else str(record["custom_id"])
        ids.add(id := f"{id} ({place})" if id in ids else id)
        requests.append(RecordedRequest(id, place, file, bodies[file]))
        bodies[file] += 1
    return requests, faults


def _body(record: Any) -> Json:
    if isinstance(record, LookawayError):
        raise record
    if not isinstance(record, dict):
        raise LookawayError("it is not a JSON object; give one request on each line")
    if "response" in record and not {"body", "messages"} & record.keys():
        raise LookawayError("it is a batch's result; give the batch's input file")
    if not CHAT.endswith(url := str(record.get("url") or CHAT)):
        raise LookawayError(f"it calls {url:.80}; give only requests to {CHAT}")
    body = record.get("body", record)
    if not (isinstance(body, dict) and "messages" in body):
        raise LookawayError(
            "it has no `messages`; give a chat request, or a batch line with one as its `body`"
        )
    body = {name: body[name] for name in body if name not in (*_REPLACED, "custom_id")}
    parse(ChatRequest, body)
    return body


def _records(path: Path) -> Generator[tuple[str, Any], None, None]:
    """From JSONL, a JSON list or indented objects. A line that is not JSON gives its error."""
    with open_text(path, newline=None) as text:
        start = text.read(_SAMPLE_CHARACTERS).lstrip()
        text.seek(0)
        is_list = re.match(r"\[\s*\{", start)
        if is_list or re.match(r'\{[^\n]*(?<![}\s])\s*\n\s+"|\{\s*\n', start):
            yield from _items(text, "item" if is_list else "", path.name)
            return
        for number, line in enumerate(text, 1):
            # Files that were joined keep their byte order marks.
            if line := line.strip("\ufeff \t\n"):
                yield f"line {number}", _parsed(line)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON at column {getattr(error, 'colno', 1):,}"
        return LookawayError(f"{cause}; give one whole request on each line")


def _items(text: TextIO, prefix: str, name: str) -> Iterator[tuple[str, Any]]:
    number, items = 0, ijson.items(Utf8Reader(text), prefix, multiple_values=True, use_float=True)
    try:
        for number, item in enumerate(items, 1):
            yield f"item {number}", item
    except ijson.JSONError:
        cause = f"{name} is not JSON from here on, so the rest was not read"
        yield f"item {number + 1}", LookawayError(f"{cause}; fix it, or give one request a line")
