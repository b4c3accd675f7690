"""Server-sent events as OpenAI's API streams them: one JSON object in each."""

from collections.abc import Iterator

import msgspec

from lookaway.core.json_type import Json

_DATA, _END = b"data: ", b"\n\n"
DONE = b"data: [DONE]\n\n"


class EventBuffer:
    """The network cuts a stream anywhere. This holds back an event until its end has come."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, received: bytes) -> bytes:
        """The events that are now whole, unparsed."""
        whole, end, self._unfinished = (self._unfinished + received).rpartition(_END)
        return whole + end


def parse_events(events: bytes) -> Iterator[Json]:
    """Leaves out comments and the closing `[DONE]`."""
    for event in events.split(_END):
        if event.startswith(_DATA + b"{"):
            yield msgspec.json.decode(event[len(_DATA) :])


def to_event(chunk: Json) -> bytes:
    return _DATA + msgspec.json.encode(chunk) + _END
