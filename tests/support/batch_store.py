"""The batches' store and queue on a real Redis, with no service round them."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from lookaway.batches.files import Files
from lookaway.batches.ingest import lines_of
from lookaway.batches.items import TUTOR
from lookaway.batches.queue import BatchQueue
from lookaway.batches.records import Order, Records
from lookaway.batches.roster import Roster
from lookaway.batches.storage import Storage
from lookaway.core.errors import StoreError
from lookaway.core.settings import Settings
from tests.support.batch_worker import OFFER, new_worker
from tests.support.outside_redis import outside_redis

DAMAGE = {
    "zeros": bytes(4096),
    "noise": b"\xfe\x07 not a command\n" * 9,
    "torn write": b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET" + bytes(512) + b"*1\r\n$4\r\nEXEC\r\n",
}


def append_only_file(redis_folder):
    [file] = redis_folder.glob("appendonlydir/*.incr.aof")
    return file


async def until(condition):
    async with asyncio.timeout(60):
        while True:
            with suppress(StoreError):
                if result := await condition():
                    return result
            await asyncio.sleep(0.02)


@asynccontextmanager
async def running(coroutine):
    task = asyncio.create_task(coroutine)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@asynccontextmanager
async def open_bench(folder, kind="private", **settings):
    """`kind` says whose Redis it is: "private" or "outside"."""
    folder.mkdir(exist_ok=True)
    with ExitStack() as held:
        if kind == "outside":
            bench = Bench(
                folder, Settings(redis_url=held.enter_context(outside_redis(folder))[1], **settings)
            )
        else:
            descriptor = os.open(folder, os.O_RDONLY)  # The path of a Unix socket must be short.
            held.callback(os.close, descriptor)
            bench = Bench(Path(f"/proc/{os.getpid()}/fd/{descriptor}"), Settings(**settings))
        private, redis = bench.private, bench.store.redis
        async with running(private.run(redis) if private else asyncio.sleep(0)):

            async def settled():
                return bench.store.known_fault() or await bench.pid()

            await until(settled)
            yield bench
        await redis.aclose()


class Bench:
    def __init__(self, folder, settings):
        storage = Storage(settings, folder)
        self.folder, self.private, self.store = folder, storage.private, storage.store
        self.url = self.private.url if self.private else settings.redis_url
        self.contents, self.files = storage.contents, Files(storage.contents)
        self.queue = BatchQueue(self.store, self.contents)
        self.records = Records(
            self.queue, settings, "model", Roster(self.store, OFFER, True).waiting
        )

    async def submit(self, items, tenant="t", token=None):
        async def lines():
            yield [json.dumps(item).encode() for item in items]

        order = Order(TUTOR, None, None, None, token, "")
        return (await self.records.create(tenant, order, lines(), None, "weights"))["id"]

    async def upload(self, data, tenant="t", lifetime=3600):
        async with self.contents.writing(tenant) as content:
            content.add(data)
            return (await self.files.create(tenant, "in.jsonl", content, lifetime))["id"]

    async def download(self, file_id, tenant="t"):
        record = await self.files.record(tenant, file_id)
        return b"".join([piece async for piece in self.files.content(tenant, record)])

    async def submit_file(self, file_id, tenant="t", weights="weights"):
        file = await self.files.record(tenant, file_id)
        lines = lines_of(self.files.content(tenant, file), 64 << 20)
        order = Order(TUTOR, file_id, None, None, None, "")
        return (await self.records.create(tenant, order, lines, file.get("content"), weights))["id"]

    async def stored(self):
        """The bytes of all contents, wherever they are."""
        if folder := self.contents.folder:
            return b"".join(file.read_bytes() for file in folder.path.iterdir())
        redis = self.store.redis
        keys = await redis.keys("*:pieces")
        return b"".join([piece for key in keys for piece in await redis.hvals(key)])

    async def results(self, batch, tenant="t"):
        record = await self.records.record(tenant, batch)
        return list(map(json.loads, await self.files.pieces(tenant, record["output_id"], 0, 10**6)))

    async def ended(self, batch, tenant="t"):
        async def status():
            found = await self.records.retrieve(tenant, batch)
            return found["status"] != "in_progress" and found

        found, results = await until(status), await self.results(batch, tenant)
        counts = found["request_counts"]
        assert sorted(result["index"] for result in results) == list(range(counts["total"]))
        assert counts["completed"] + counts["failed"] == counts["total"]
        assert await self.store.redis.keys(f"*{batch}:*") == []
        return {result["index"]: result for result in results}

    async def pid(self):
        async with self.store.connected() as redis:
            return (await redis.info("server"))["process_id"]

    def claim(self, worker, seconds, offer=OFFER):
        return self.queue.claim(worker, seconds, offer, {})

    def worker(self, *arguments, **terms):
        return running(new_worker(self.queue, *arguments, **terms).run())

    def worker_process(self):
        module, folder = "tests.support.batch_worker", self.contents.folder.path
        command = [sys.executable, "-m", module, self.url, folder]
        return subprocess.Popen(command, cwd=Path(__file__).parents[2])
