"""Ends the connections whose replies nobody reads, which frees all that their requests hold.

Waiting for a write to block would not do: the sockets' buffers can take megabytes.
"""

import asyncio
import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from lookaway.system.tcp_progress import Progress, read_progress

UNREAD_SECONDS = 60.0
_LOOKS = 12
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


async def end_unread(connections: Collection[Any], seconds: float = UNREAD_SECONDS) -> None:
    """Until cancelled. `connections` is uvicorn's own set, which it keeps up to date."""
    stalled: dict[Any, tuple[int, int]] = {}
    while True:
        await asyncio.sleep(seconds / _LOOKS)
        earlier, stalled = stalled, {}
        for connection in list(connections):
            progress = _progress(connection)
            if not (progress and progress.unread):
                continue
            # Counted, not timed, so that a pause of our own is not blamed on the reader.
            read, looks = earlier.get(connection, (-1, 0))
            looks = 0 if progress.read > read else looks + 1
            stalled[connection] = max(progress.read, read), looks
            if looks >= _LOOKS:
                _abort(connection.transport)
            await asyncio.sleep(0)


def _progress(connection: Any) -> Progress | None:
    """None if we hold nothing for it. A reply that the kernel has whole can wait there."""
    cycle, transport = connection.cycle, connection.transport
    if transport.is_closing() and not transport.get_write_buffer_size():
        return None
    is_replying = cycle and (not cycle.response_complete or transport.get_write_buffer_size())
    with suppress(OSError):
        return read_progress(transport.get_extra_info("socket")) if is_replying else None
    return None


def _abort(transport: asyncio.Transport) -> None:
    with suppress(OSError):  # Otherwise the kernel would go on trying to deliver.
        ours = transport.get_extra_info("socket")
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
    transport.abort()
