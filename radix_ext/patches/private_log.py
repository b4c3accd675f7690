"""Keeps what clients send, and what they are sent, out of a private engine's log.

Any message may quote a request, so once the log is sealed it says only where each came from.
"""

import faulthandler
import logging
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radix_ext.settings import PRIVATE_VARIABLE

_QUOTING_NOTHING = {
    ("sglang.srt.utils.watchdog", "_check_processes"),  # Which process died, and of what.
}
# The only words of an exception that are kept.
_KNOWN_CAUSE = re.compile(
    r"out of memory|(?:cannot|can't|unable to) allocate|not enough memory|bad_alloc"
    r"|can't start new thread|no space left on device|too many open files"
    r"|illegal memory access|device-side assert|CUDA error|NCCL error",
    re.IGNORECASE,
)


class PlaceOnly(logging.Formatter):
    """Says where something went wrong, and leaves out the message."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} at {record.name}:{record.lineno}"]
        if record.name.startswith("radix_ext.") or (
            (record.name, record.funcName) in _QUOTING_NOTHING
        ):
            lines[0] += f" {record.getMessage()}"
        error = record.exc_info[1] if record.exc_info else None
        if not error and "Traceback (most recent call last)" in str(record.msg):
            error = sys.exception()  # SGLang writes a fatal one into the message.
        for each in reversed(list(_causes(error))):
            frames = traceback.format_tb(each.__traceback__)
            cause = _KNOWN_CAUSE.search(str(each))
            lines.append(f"{''.join(frames)}{type(each).__name__}: {_describe(each, cause)}")
        return "\n".join(lines)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _describe(error: BaseException, cause: re.Match[str] | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    place = f"raised in {frames[-1].name}" if frames else "raised"
    return f"{cause[0]}, {place}" if cause else place


def seal_log(*args: Any, **kwargs: Any) -> None:
    """Runs in each process on `/configure_logging`, which the service calls before any request.

    So a failure to start is still told in full.
    """
    root = logging.getLogger()
    is_sealed = any(isinstance(each.formatter, PlaceOnly) for each in root.handlers)
    if is_sealed or os.environ.get(PRIVATE_VARIABLE) != "1":
        return
    log = os.fdopen(os.dup(sys.stderr.fileno()), "w")
    handler = logging.StreamHandler(log)
    handler.setFormatter(PlaceOnly())
    handler.filters = [each for old in root.handlers for each in old.filters]
    root.handlers = [handler]
    for logger in root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger):
            logger.handlers, logger.propagate = [], True

    # Prints, warnings and native code go nowhere. A crash still leaves its frames.
    with Path(os.devnull).open("w") as nowhere:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(nowhere.fileno(), stream.fileno())
    faulthandler.enable(log)
    sys.excepthook = lambda *error: root.error("", exc_info=error)
    threading.excepthook = lambda hook: root.error("", exc_info=hook.exc_value)
