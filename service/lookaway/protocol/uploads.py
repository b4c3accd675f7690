"""How slowly a request's body may arrive."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator

from lookaway.core.errors import TooSlow

UPLOAD_PAUSE_SECONDS = 60
SLOWEST_UPLOAD = 1024
"""Bytes a second, on average, beyond the time of one pause."""


async def refuse_if_slow(pieces: AsyncIterator[bytes]) -> AsyncGenerator[bytes]:
    """Only the time spent waiting for the client counts."""
    size, waited = 0, 0.0
    while True:
        behind, asked = max(waited - size / SLOWEST_UPLOAD, 0), time.monotonic()
        try:
            async with asyncio.timeout(UPLOAD_PAUSE_SECONDS - behind):
                piece = await anext(pieces)
        except StopAsyncIteration:
            return
        except TimeoutError:
            raise TooSlow(
                f"the upload paused for {UPLOAD_PAUSE_SECONDS} s, or is slower than "
                f"{SLOWEST_UPLOAD:,} bytes a second; send it again"
            ) from None
        waited += time.monotonic() - asked
        size += len(piece)
        yield piece
