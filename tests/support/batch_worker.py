"""A real worker whose items need no engine: `python -m tests.support.batch_worker URL DIR`."""

import asyncio
import json
import sys
from pathlib import Path

from lookaway.batches.contents import Contents
from lookaway.batches.queue import BatchQueue
from lookaway.batches.room import Room
from lookaway.batches.roster import Offer
from lookaway.batches.store import Store
from lookaway.batches.worker import Worker

LEASE_SECONDS = 0.5
OFFER = Offer("model", "weights", ("t", "old", "", "bad", "busy", "late"))
"""Covers every batch that the tests make."""


def reply(body):
    usage = {
        "prompt_tokens": 1,
        "completion_tokens": 1,
        "prompt_tokens_details": {"cached_tokens": 0},
    }
    return {"status": "ok", "usage": usage, "samples": [], "asked": json.loads(body)}


async def answer(lease, body, on_sent):
    on_sent()
    await asyncio.sleep(json.loads(body).get("seconds", 0))
    return reply(body)


def new_worker(queue, run=answer, concurrency=4, count=None, offer=OFFER, engine_survives=False):
    return Worker(
        queue,
        run,
        lambda: concurrency,
        LEASE_SECONDS,
        count or (lambda outcome: None),
        lambda: offer,
        lambda: engine_survives,
    )


if __name__ == "__main__":
    store, folder = Store(sys.argv[1]), Path(sys.argv[2])
    queue = BatchQueue(store, Contents(store, folder, Room(store, folder)))
    asyncio.run(new_worker(queue).run())
