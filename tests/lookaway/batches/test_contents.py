"""An upload is stored once, comes back whole, and goes when nothing needs it."""

import asyncio
import json
import os
import random

import psutil
import pytest

from lookaway.batches.contents import STEP_BYTES, Contents
from lookaway.batches.store import new_id
from lookaway.core.errors import LookawayError, StoreError
from tests.support.batch_store import open_bench, until

pytestmark = pytest.mark.anyio
ITEMS = [{"image": f"data:,{random.Random(n).randbytes(150_000).hex()}"} for n in range(20)]
FILE = "\n".join(map(json.dumps, ITEMS)).encode()


async def used_memory(bench):
    return (await bench.store.redis.info("memory"))["used_memory"]


async def test_files_of_every_size_come_back_whole(bench):
    for size in (0, 1, STEP_BYTES // 16, STEP_BYTES, STEP_BYTES + 1, 2 * STEP_BYTES - 1):
        data = random.Random(size).randbytes(size)
        assert await bench.download(await bench.upload(data)) == data


async def test_batches_share_their_files_bytes_until_the_last_has_ended(bench):
    file = await bench.upload(b"\xef\xbb\xbf" + FILE)
    first, second = [await bench.submit_file(file) for _ in range(2)]
    assert len(await bench.stored()) == len(FILE) + 3
    for key in await bench.store.redis.keys("*:batch_*"):
        assert b"data:," not in await bench.store.redis.dump(key)

    await bench.files.delete("t", file)
    await bench.records.delete("t", first)
    async with bench.worker():
        results = await bench.ended(second)
    assert [results[n]["asked"] for n in range(len(ITEMS))] == ITEMS
    await bench.contents.sweep()
    assert await bench.stored() == b""
    assert await bench.store.redis.keys("lookaway:[cu]*") == []


@pytest.mark.parametrize("end", ["delete", "cancel", "refusal", "broken upload"])
async def test_nothing_is_left(bench, end):
    if end == "refusal":
        with pytest.raises(LookawayError, match="item 21"):
            await bench.submit([*ITEMS, 7])
    elif end == "broken upload":
        with pytest.raises(asyncio.CancelledError):
            await broken_upload(bench)
    else:
        await getattr(bench.records, end)("t", await bench.submit(ITEMS))
    await bench.contents.sweep()
    assert await bench.stored() == b""


async def broken_upload(bench):
    async with bench.contents.writing("t") as content:
        content.add(FILE)
        await content.flush()
        assert await bench.stored()
        raise asyncio.CancelledError


async def test_an_expired_file_leaves_the_disk_and_so_does_an_old_stray(private_bench):
    bench, folder = private_bench, private_bench.contents.folder.path
    await bench.upload(b"kept")
    old, recent, foreign = (folder / name for name in (new_id("disk-"), new_id("disk-"), "notes"))
    for file in (old, foreign):
        file.touch()
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    recent.touch()
    await bench.contents.remove_strays(3600)
    assert [file.exists() for file in (old, recent, foreign)] == [False, True, True]

    async def only_the_other_is_left():
        await bench.contents.sweep()
        return await bench.stored() == b"kept"

    await bench.upload(b"brief", lifetime=1)
    await until(only_the_other_is_left)


async def test_a_service_without_the_folder_says_so(private_bench):
    bench = private_bench
    other = Contents(bench.store, None, bench.contents.room)
    name = (await bench.files.record("t", await bench.upload(b"{}")))["content"]
    with pytest.raises(StoreError, match="--files-dir"):
        await other.read("t", name, [(0, 2)])


async def test_a_full_redis_refuses_new_work_and_finishes_and_deletes_the_old(bench):
    file = await bench.upload(FILE)
    finishing, deleted = await bench.submit_file(file), await bench.submit([{}] * 3)
    await bench.store.redis.config_set("maxmemory", 1)
    for refused in (bench.upload(b"{}"), bench.submit([{}]), bench.submit_file(file)):
        with pytest.raises(StoreError, match="memory for batches is full"):
            await refused
    await bench.records.delete("t", deleted)
    await bench.files.delete("t", file)
    assert not await bench.contents.room.is_overdrawn()
    async with bench.worker():
        await bench.ended(finishing)
    await bench.records.delete("t", finishing)
    assert await bench.stored() == b""


async def test_one_key_cannot_take_all_of_the_room(tmp_path):
    async with open_bench(tmp_path, "outside", api_keys=["a", "b"]) as bench:
        await bench.store.redis.config_set("maxmemory", await used_memory(bench) + (32 << 20))
        with pytest.raises(StoreError, match="this key's share"):
            await fill(bench, "greedy")
        await bench.upload(bytes(STEP_BYTES), "modest")


async def fill(bench, tenant):
    for _ in range(64):
        await bench.upload(bytes(STEP_BYTES // 2), tenant)


async def test_new_work_is_refused_before_the_disk_is_full(private_bench):
    room, free = private_bench.contents.room, psutil.disk_usage(str(private_bench.folder)).free
    await room.require("t", content=1000)
    with pytest.raises(StoreError, match=r"disk .* is full"):
        await room.require("t", content=2 * free)


async def test_uploads_that_break_off_together_are_each_removed_once(private_bench, monkeypatch):
    contents, removed = private_bench.contents, []
    monkeypatch.setattr(contents.folder, "remove", removed.append)
    all_begun = asyncio.Barrier(16)

    async def break_off():
        async with contents.writing("t") as content:
            await all_begun.wait()
        return content.name

    names = await asyncio.gather(*(break_off() for _ in range(all_begun.parties)))
    assert sorted(removed) == sorted(names)
