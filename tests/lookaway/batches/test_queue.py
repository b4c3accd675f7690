"""Each item ends with exactly one result, on a real Redis, whatever dies."""

import asyncio
import json
import random
import resource
import time

import psutil
import pytest

from lookaway.batches import worker as worker_module
from lookaway.batches.items import Result, success
from lookaway.batches.queue import BatchQueue
from lookaway.batches.store import FORMAT, Store, key_of
from lookaway.core.errors import EngineError, LookawayError, StoreError
from tests.support.batch_store import running, until
from tests.support.batch_worker import LEASE_SECONDS, OFFER, answer, new_worker, reply

pytestmark = pytest.mark.anyio


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(worker_module, "_SETTLE_SECONDS", 0.02)


async def test_items_come_back_as_sent_and_those_that_share_an_image_run_together(bench):
    images = [f"data:image/png;base64,{letter * 50}" for letter in "ABC"]
    items = [
        {"work_image": f"data:{n}", "image": images[n % 3], "q": 'a "data:\\'} for n in range(9)
    ]
    batch = await bench.submit(items)
    assert [(await bench.stored()).count(image.encode()) for image in images] == [1, 1, 1]
    async with bench.worker(concurrency=1):
        results = await bench.ended(batch)
    assert list(results) == [0, 3, 6, 1, 4, 7, 2, 5, 8]
    assert [results[n]["asked"] for n in range(9)] == items


async def test_keys_take_turns_however_many_batches_each_has(bench):
    for _ in range(3):
        await bench.submit([{}] * 20, "busy")
    await bench.submit([{}] * 5, "late")
    turns = [(await bench.claim("w", 60)).tenant for _ in range(12)]
    assert turns == ["late", "busy"] * 5 + ["busy"] * 2


async def test_a_lapsed_lease_goes_to_another_and_only_one_result_counts(bench):
    batch = await bench.submit([{}])
    first = await bench.claim("slow", 0.2)
    assert await bench.claim("eager", 60) is None
    second = await until(lambda: bench.claim("eager", 0.2))
    assert (second.attempt, await bench.queue.renew("slow", [first])) == (2, [first])
    result = [(first.entry, success(first.item, reply("{}")))]
    assert [await bench.queue.finish(first.batch_key, result) for _ in range(2)] == [1, 0]
    await bench.ended(batch)


async def test_an_item_that_outlasts_its_lease_stays_with_its_live_worker(private_bench):
    bench, attempts = private_bench, []

    async def run(lease, body, on_sent):
        attempts.append(lease.attempt)
        return await answer(lease, body, on_sent)

    batch = await bench.submit([{"seconds": 3 * LEASE_SECONDS}])
    async with bench.worker(run), bench.worker(run):
        await bench.ended(batch)
    assert attempts == [1]


async def test_an_item_is_counted_when_a_renewal_overtakes_its_result(bench):
    """Storing a result ends the lease, and Redis may answer the renewal first."""
    overtaken, counted = asyncio.Event(), []

    class Reordered(BatchQueue):
        async def finish(self, *arguments):
            recorded = await super().finish(*arguments)
            await overtaken.wait()
            return recorded

        async def renew(self, *arguments):
            if lost := await super().renew(*arguments):
                overtaken.set()
            return lost

    worker = new_worker(Reordered(bench.store, bench.contents), answer, 1, counted.append)
    await bench.submit([{}])
    async with running(worker.run()):
        await overtaken.wait()
        await asyncio.gather(*worker.running.values(), return_exceptions=True)
    assert counted == ["completed"]


async def test_stopping_a_worker_costs_its_items_no_attempt(bench):
    started = asyncio.Queue()

    async def run(lease, body, on_sent):
        started.put_nowait(lease.attempt)
        await asyncio.Event().wait()

    await bench.submit([{}])
    for _ in range(6):
        async with bench.worker(run):
            assert await started.get() == 1


async def test_an_item_that_kills_the_engine_fails_alone(bench, quick_retries):
    crashes = 0

    async def run(lease, body, on_sent):
        nonlocal crashes
        on_sent()
        before = crashes
        await asyncio.sleep(0.02)
        crashes += "poison" in json.loads(body)
        await asyncio.sleep(0.02)
        if crashes > before:
            raise EngineError("it died")
        return reply(body)

    batch = await bench.submit([{"poison": 1} if n == 3 else {} for n in range(30)])
    async with bench.worker(run, concurrency=16):
        results = await bench.ended(batch)
    failed = {index: r["error"]["code"] for index, r in results.items() if r["status"] != "ok"}
    assert (failed, crashes) == ({3: "too_many_attempts"}, 4)


@pytest.mark.parametrize("error", [LookawayError("bad"), EngineError("500"), KeyError()], ids=repr)
async def test_items_that_fail_by_themselves_do_not_narrow_another_keys_batch(
    bench, quick_retries, error
):
    attempts, together = set(), asyncio.Barrier(12)

    async def run(lease, body, on_sent):
        on_sent()
        attempts.add(lease.attempt)
        if lease.tenant == "bad":
            raise error
        await together.wait()
        return reply(body)

    bad, good = await bench.submit([{}] * 8, "bad"), await bench.submit([{}] * 24)
    async with bench.worker(run, 24, engine_survives=True):
        await bench.ended(good)
        assert {result["status"] for result in (await bench.ended(bad, "bad")).values()} == {
            "error"
        }
    assert attempts == {1}


@pytest.mark.parametrize("sent", [True, False], ids=["in the engine", "in a download"])
async def test_items_that_hang_leave_another_key_its_share(bench, sent):
    async def run(lease, body, on_sent):
        if sent:
            on_sent()
        await asyncio.sleep(600 if lease.tenant == "bad" else 0)
        return reply(body)

    await bench.submit([{}] * 40, "bad")
    good = await bench.submit([{}] * 40)
    async with bench.worker(run, 16):
        await bench.ended(good)


async def test_workers_and_redis_killed_at_random_moments(private_bench):
    bench, chance = private_bench, random.Random(0)
    batch = await bench.submit([{"seconds": chance.random() / 20} for _ in range(400)])
    worker = bench.worker_process()
    try:
        for victim in ("worker", "redis", "worker", "redis"):
            goal = len(await until(lambda: bench.results(batch))) + chance.randint(5, 40)

            async def progressed(goal=goal):
                return len(await bench.results(batch)) >= goal

            await until(progressed)
            if victim == "redis":
                psutil.Process(await bench.pid()).kill()
            else:
                worker.kill()
                worker = bench.worker_process()
        assert {result["status"] for result in (await bench.ended(batch)).values()} == {"ok"}
    finally:
        worker.kill()


async def test_a_cancel_completes_with_no_worker_alive(bench):
    batch = await bench.submit([{}] * 1200)
    orphan = await bench.claim("dead", 60)
    assert (await bench.records.cancel("t", batch))["status"] == "cancelled"
    assert (
        await bench.queue.finish(
            orphan.batch_key, [(orphan.entry, success(orphan.item, reply("{}")))]
        )
        == 0
    )
    assert {r["error"]["code"] for r in (await bench.ended(batch)).values()} == {"batch_cancelled"}


async def test_a_cancel_that_was_cut_off_is_completed(bench):
    batch = await bench.submit([{}] * 3)
    await bench.queue.step("close", key_of("t", batch), "cancelled")
    assert await bench.claim("w", 60) is None
    await bench.queue.close_overdue()
    assert (await bench.records.retrieve("t", batch))["status"] == "cancelled"
    await bench.ended(batch)


async def test_everything_of_a_batch_has_an_expiry(bench):
    await bench.submit([{"image": "data:1"}, {}])
    lease = await bench.claim("w", 60)
    await bench.queue.finish(lease.batch_key, [(lease.entry, success(lease.item, reply("{}")))])
    redis = bench.store.redis
    keys = await redis.keys("*:batch_*") + await redis.keys("*:file-*")
    assert [round(await redis.ttl(key) / 86400) for key in keys] == [30] * 3
    [(_, due)] = await redis.zrange("lookaway:contents", 0, -1, withscores=True)
    assert round((due - time.time()) / 86400) == 30


async def test_a_write_that_the_disk_refuses_is_not_acknowledged_and_loses_nothing(private_bench):
    bench = private_bench
    kept = await bench.submit([{}] * 3)
    psutil.Process(await bench.pid()).rlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    with pytest.raises(StoreError, match="down or full"):
        await bench.submit([{"id": f"{n:0500}"} for n in range(100)])
    await until(bench.pid)
    assert [batch["id"] for batch in (await bench.records.page("t", None, None, 9))["data"]] == [
        kept
    ]
    async with bench.worker():
        await bench.ended(kept)


async def test_data_of_a_later_format_is_left_alone(bench):
    assert await bench.store.redis.set("lookaway:format", FORMAT + 1, get=True) == b"%d" % FORMAT
    with pytest.raises(StoreError, match=f"format {FORMAT + 1}"):
        await BatchQueue(Store(bench.url), bench.contents).claim("w", 1, OFFER, {})


async def test_a_batch_begun_before_checks_existed_ends_with_all_its_results(bench):
    batch = await bench.submit([{}, {}])
    first, second = [await bench.claim("worker", 60) for _ in range(2)]
    old = {"image_tokens": 9, "kv_reads": 30, "kv_reads_kept": 40, "recomputed_tokens": 0}
    stored = {"index": 0, "status": "ok", "vision": old | {"policy": "auto", "events": []}}
    released = Result("output", json.dumps(stored).encode() + b"\n", {"completed": 1, **old})
    await bench.queue.finish(first.batch_key, [(first.entry, released)])
    sums = (await bench.records.retrieve("t", batch))["vision"]
    assert (sums["kv_reads"], sums["checks"]) == (30, 0)

    new = stored["vision"] | {"checks": 3, "rejections": 1, "dropped_tokens": 7}
    result = success(second.item, reply("{}") | {"samples": [{"vision": new}]})
    await bench.queue.finish(second.batch_key, [(second.entry, result)])
    assert (await bench.ended(batch))[0] == stored
    sums = (await bench.records.retrieve("t", batch))["vision"]
    assert [sums[n] for n in ("kv_reads", "checks", "rejections", "dropped_tokens")] == [
        60,
        3,
        1,
        7,
    ]
