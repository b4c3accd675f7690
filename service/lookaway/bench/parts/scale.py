"""What grows with a cluster, timed alone: routing, statuses, photos and Redis."""

import argparse
import asyncio
import json
import os
import pickle
import tempfile
import time
import timeit
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path

import pybase64

from lookaway.batches.items import TUTOR, success
from lookaway.batches.queue import BatchQueue
from lookaway.batches.records import Order, Records
from lookaway.batches.roster import Offer, Roster
from lookaway.batches.storage import Storage
from lookaway.bench.images import photo, unique_url
from lookaway.cluster.routing import RecentParts, ReplicaStatus, Routing
from lookaway.core.errors import StoreError
from lookaway.core.settings import Settings
from lookaway.engine.interface import Capacity, Footprint
from lookaway.images.files import ImageFile
from lookaway.system.data_dir import claim_data_dir

# About Qwen3-VL-8B on an 80 GB card.
CAPACITY = Capacity(262_144, kv_tokens=380_000, kv_token_bytes=147_456, running_requests=256)
REQUESTS_A_SECOND_A_REPLICA = 1
ITEMS, WORKERS = 4000, 16
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 0}}
REPLY = {"reasoning": "So. " * 3000, "usage": USAGE, "samples": []}


def milliseconds(work: Callable[[], object], number: int) -> float:
    return 1000 * min(timeit.repeat(work, number=number, repeat=3)) / number


def new_footprint() -> Footprint:
    return Footprint(tokens=1100, parts={os.urandom(8): 1024, os.urandom(8): 0})


def routing(replicas: int) -> None:
    statuses = {}
    for name in map(str, range(replicas)):
        recent = RecentParts(CAPACITY.kv_tokens)
        for _ in range(1000):
            recent.add(new_footprint())
        statuses[name] = ReplicaStatus(CAPACITY, 0.8, recent.joined())
    router, steps = Routing(), iter(range(10**9))
    rate = replicas * REQUESTS_A_SECOND_A_REPLICA
    choice = milliseconds(
        lambda: router.choose(new_footprint(), statuses, next(steps) / rate), 2000
    )
    sent = pickle.dumps(statuses)
    print(
        f"{replicas} replicas: {choice:.3f} ms a choice; all statuses are "
        f"{len(sent) >> 10} KiB and take {milliseconds(lambda: pickle.loads(sent), 20):.2f} ms"
    )


def photos() -> None:
    content = pybase64.b64decode(unique_url(photo(4032, 3024), "JPEG").partition(",")[2])
    took = milliseconds(lambda: ImageFile(content, "").for_model(4 << 20), 3)
    print(f"a 12 MP photo of {len(content) >> 10} KiB: {took:.0f} ms to shrink to 4,096 tokens")


async def redis(folder: Path) -> None:
    """Claims each item, reads it and stores its result, with every write synced."""
    settings = Settings(redis_url=None, files_dir=None)  # Not those of a service on this machine.
    offer = Offer("model", "weights", ("",))
    storage = Storage(settings, claim_data_dir(folder))
    private, store = storage.private, storage.store
    assert private
    queue = BatchQueue(store, storage.contents)
    server = asyncio.create_task(private.run(store.redis))
    await asyncio.sleep(1)
    image = photo(256, 192)

    async def lines() -> AsyncIterator[list[bytes]]:
        for _ in range(ITEMS // 100):
            items = ({"question": "Why?", "image": unique_url(image, "JPEG")} for _ in range(100))
            yield [json.dumps(item).encode() for item in items]

    async def work(name: str) -> None:
        while lease := await queue.claim(name, 30, offer, {}):
            assert await queue.body_of(lease)
            result = success(lease.item, REPLY)
            assert await queue.finish(lease.batch_key, [(lease.entry, result)])

    async def cpu_seconds() -> float:
        used = await store.redis.info("cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    records = Records(queue, settings, offer.model, Roster(store, offer, alone=True).waiting)
    order = Order(TUTOR, None, None, None, None, "")
    await records.create("", order, lines(), None, offer.fingerprint)
    started, cpu = time.perf_counter(), await cpu_seconds()
    await asyncio.gather(*(work(str(number)) for number in range(WORKERS)))
    rate, cpu = ITEMS / (time.perf_counter() - started), await cpu_seconds() - cpu
    print(f"Redis: {rate:.0f} items a second; {1000 * cpu / ITEMS:.2f} ms of its CPU for each")
    server.cancel()
    with suppress(asyncio.CancelledError, StoreError):
        await server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    for count in (10, 100, 1000):
        routing(count)
    photos()
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(redis(Path(temporary)))
