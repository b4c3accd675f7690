"""One key's share of Gradio's queue and memory. A session is what one open tab holds."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import chain

import gradio as gr

from lookaway.core.errors import NotFound, QueueFull
from lookaway_ui.owner import Owner

EVENTS_AT_ONCE = 256
_BUSY_KEYS = 16
"""So many keys can each have all their events running, before any event has to wait."""
_MOST_BYTES = 512 << 20
_SESSION_BYTES = 256 << 10
_EVENT_BYTES = 16 << 10


def set_up_queue(blocks: gr.Blocks) -> None:
    blocks.max_threads = _BUSY_KEYS * EVENTS_AT_ONCE  # `queue` reads it.
    # The API has the queue. Gradio's default would answer one user at a time.
    blocks.queue(default_concurrency_limit=None, api_open=False)
    # At its own limits Gradio forgets the oldest session, whichever key's it is.
    blocks.state_session_capacity = sys.maxsize
    blocks._queue.pending_messages_per_session.max_size = sys.maxsize
    # After each event it would compute statistics of the last 10,000, which nobody can read.
    blocks._queue.ANAYLTICS_CACHE_FREQUENCY = sys.maxsize
    blocks._queue.ANALYTICS_MAX_EVENTS = 1


class Sessions:
    def __init__(self, blocks: gr.Blocks, owner: Owner):
        self._blocks, self._queue, self._owner = blocks, blocks._queue, owner
        self._bytes: dict[str, int] = {}
        """An estimate for each session, from the least recently used to the latest."""
        self._admission = asyncio.Lock()

    @asynccontextmanager
    async def admitting(self, session: str, body_bytes: int) -> AsyncIterator[None]:
        """Queue the event inside this, so that the next one's count includes it."""
        async with self._admission:
            if self._events_under_way() >= EVENTS_AT_ONCE:
                raise QueueFull(
                    f"this key has {EVENTS_AT_ONCE} questions under way; wait for some to end"
                )
            held = self._bytes.pop(session, _SESSION_BYTES)
            self._bytes[session] = held + _EVENT_BYTES + body_bytes
            while len(self._bytes) > 1 and sum(self._bytes.values()) > _MOST_BYTES:
                await self._forget(next(iter(self._bytes)))
            if self._bytes[session] > _MOST_BYTES:
                await self._forget(session)
                raise QueueFull("this tab has sent more than the page keeps; reload the page")
            yield

    def check_known(self, session: str) -> None:
        if session not in self._bytes:
            raise NotFound("this key has no such chat; reload the page")

    def has_event(self, session: str, event_id: str) -> bool:
        return event_id in self._queue.pending_event_ids_session.get(session, ())

    def _events_under_way(self) -> int:
        waiting = (one.queue for one in self._queue.event_queue_per_concurrency_id.values())
        events = chain(*waiting, *filter(None, self._queue.active_jobs))
        return sum(event.request.state.owner is self._owner for event in events)

    async def _forget(self, session: str) -> None:
        del self._bytes[session]
        # First, because a message for a session that is gone would stop the whole queue.
        await self._queue.clean_events(session_hash=session)
        states = self._blocks.state_holder
        for table in (
            self._queue.pending_messages_per_session,
            self._queue.pending_event_ids_session,
            states.session_data,
            states.time_last_used,
        ):
            table.pop(session, None)
