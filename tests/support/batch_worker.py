"""A real worker whose items need no engine: `python -m tests.support.batch_worker URL DIR`."""

import asyncio
import json
import sys
from pathlib import Path

from lookaway.batches.contents import Contents
from lookaway.batches.queue import BatchQueue
from lookaway.batches.store import Store
from lookaway.batches.worker import Worker

LEASE_SECONDS = 0.5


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


if __name__ == "__main__":
    store = Store(sys.argv[1])
    queue = BatchQueue(store, Contents(store, Path(sys.argv[2])))
    asyncio.run(Worker(queue, answer, lambda: 4, LEASE_SECONDS).run())
