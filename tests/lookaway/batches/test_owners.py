"""A removed key's work waits, until the operator moves or deletes it."""

import asyncio
import os
import subprocess

import pytest

from lookaway.batches.items import success
from lookaway.batches.owners import Owners
from lookaway.batches.roster import Offer
from lookaway.protocol.access import tenant_of
from tests.support.batch_store import open_bench
from tests.support.batch_worker import reply
from tests.support.service import KEY, LOOKAWAY, OTHER_KEY

NEW = Offer("model", "weights", ("t",))


@pytest.mark.anyio
@pytest.mark.parametrize("old", ["old", ""], ids=["a replaced key", "no key"])
async def test_work_waits_and_then_goes_on_under_the_new_key(bench, old):
    own, file = await bench.upload(b"own"), await bench.upload(b"{}", old)
    cancelled = await bench.submit([{}], old)
    await bench.records.cancel(old, cancelled)
    batch = await bench.submit([{}] * 3, old, token="once")
    done, running = [await bench.claim("w", 60) for _ in range(2)]
    await bench.queue.finish(done.batch_key, [(done.entry, success(done.item, reply("{}")))])
    assert await bench.claim("w", 60, NEW) is None

    owners = Owners(bench.contents)
    [owner] = [owner for owner in await owners.all() if owner.tenant == old]
    await owners.move(owner, "t")
    assert await bench.store.redis.keys(f"lookaway:{old}:*") == []
    assert await bench.store.redis.hkeys("lookaway:usage") == [b"lookaway:t:"]
    again = await bench.claim("w", 60, NEW)
    assert (again.item, again.attempt) == (running.item, 1)
    await bench.queue.give_back("w", [again], tried=False)
    async with bench.worker(offer=NEW):
        await bench.ended(batch)
    await bench.ended(cancelled)
    assert [await bench.download(each) for each in (own, file)] == [b"own", b"{}"]
    assert len((await bench.files.page("t", None, None, 9, True))["data"]) == 4
    assert await bench.submit([{}] * 3, token="once") == batch


@pytest.mark.anyio
async def test_deleting_an_owner_leaves_only_the_others(bench):
    await bench.upload(b"kept")
    await bench.submit_file(await bench.upload(b"{}", "old"), "old")
    await bench.submit([{}], "old", token="once")
    owners = Owners(bench.contents)
    await owners.delete(next(owner for owner in await owners.all() if owner.tenant == "old"))
    assert await bench.store.redis.keys("lookaway:old:*") == []
    assert await bench.stored() == b"kept"


def command(data_dir, *words, **options):
    done = subprocess.run(
        [LOOKAWAY, "batches", *words, "--data-dir", data_dir],
        capture_output=True,
        text=True,
        **options,
    )
    said = done.stdout + done.stderr
    assert not any(text in said for key in (KEY, OTHER_KEY) for text in (key, tenant_of(key)[:8]))
    return said


def test_the_command_with_the_service_stopped(tmp_path):
    async def store():
        async with open_bench(tmp_path) as bench:
            await bench.submit([{"id": "a pupil", "question": "a pupil"}], "")

    asyncio.run(store())
    assert "Moved" in command(tmp_path, "move", "no-key", input=f"{KEY}\n")
    listed = command(tmp_path, "list", env=os.environ | {"LOOKAWAY_API_KEYS": f"{OTHER_KEY},{KEY}"})
    [row] = listed.splitlines()[1:]
    assert "not in use, number 2" in row
    assert "Deleted" in command(tmp_path, "delete", row.split()[0])
    assert not any(b"a pupil" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


@pytest.mark.parametrize("variable", ["LOOKAWAY_PORT", "LOOKAWAY_ENGINE_OPTIONS"])
def test_the_command_names_a_variable_that_it_cannot_read(tmp_path, variable):
    [line] = command(tmp_path, "list", env=os.environ | {variable: "{"}).splitlines()
    assert variable in line


def test_the_command_beside_a_running_service(service):
    file = service.client.files.create(file=("in.jsonl", b"{}"), purpose="batch")
    listed = command(service.data_dir, "list", env=os.environ | {"LOOKAWAY_API_KEYS": KEY})
    [label] = [row.split()[0] for row in listed.splitlines() if " in use, number 1" in row]
    assert "--in-use" in command(service.data_dir, "delete", label)
    assert service.client.files.delete(file.id).deleted
