"""What goes wrong in a call, as errors that a command can show."""

import msgspec

from lookaway.core.errors import EngineError, LookawayError, NotFound


class Unreachable(EngineError):
    """Nothing answered, or something that is not our API did."""

    def __init__(self, url: str):
        super().__init__(f"no Lookaway service answers at {url}; start it, or correct the address")


class BrokenStream(EngineError):
    """An answer had begun, and the connection closed before its end."""

    def __init__(self) -> None:
        super().__init__("the connection broke before the answer was complete; ask again")


class ErrorEvent(EngineError):
    """An answer had begun, and the service ended it with this error."""


def refusal(status: int, body: bytes, url: str) -> LookawayError:
    """An `EngineError` unless the request itself is at fault. It carries the reply's status."""
    try:
        fields = msgspec.json.decode(body)
        message = " ".join(fields.get("error", fields)["message"].split())  # SGLang's is flat.
    except (ValueError, LookupError, TypeError, AttributeError):
        return Unreachable(url)
    if status == 401:
        message = "the service refuses the API key (401); put the right one in LOOKAWAY_API_KEY"
    kind = NotFound if status == 404 else LookawayError if status in (400, 413) else EngineError
    error = kind(f"{message:.500}")
    error.status = status
    return error


def may_pass(error: BaseException) -> bool:
    """Whether the same call may succeed later: the service is restarting, or its queue is full."""
    return isinstance(error, LookawayError) and error.status in (429, 503)
