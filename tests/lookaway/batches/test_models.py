"""A batch waits for the model that it was made for."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace
from safetensors.numpy import save_file

from lookaway.batches.fingerprint import fingerprint_of
from lookaway.batches.roster import Offer, Roster

OWN = Offer("model", "weights", ("t",))


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("other", "code", "words"),
    [
        (replace(OWN, model="next"), "model_not_served", "this service has next"),
        (replace(OWN, fingerprint="retrained"), "model_not_served", "other weights"),
    ],
)
async def test_two_services_on_one_redis_each_run_their_own(bench, other, code, words):
    record = await bench.records.record("t", await bench.submit([{}]))
    roster = Roster(bench.store, other, alone=False)
    await roster.refresh()
    waiting = roster.waiting("t", record)
    assert (waiting["code"], words in waiting["message"]) == (code, True)
    assert await bench.queue.claim("w", 60, other) is None

    await Roster(bench.store, OWN, alone=False).refresh()
    await roster.refresh()
    assert roster.waiting("t", record) is None
    assert await bench.queue.claim("w", 60, OWN)


@pytest.mark.anyio
async def test_a_waiting_batch_costs_no_write_and_holds_up_no_other(bench):
    async def writes():
        return (await bench.store.redis.info("persistence"))["rdb_changes_since_last_save"]

    await bench.submit([{}])
    other, before = replace(OWN, fingerprint="retrained"), await writes()
    assert await bench.queue.claim("w", 60, other) is None
    assert await writes() == before
    later = await bench.submit_file(await bench.upload(b"{}"))
    assert (await bench.queue.claim("w", 60, other)).batch_key.endswith(later)


@pytest.mark.anyio
async def test_a_service_without_a_worker_says_so(private_bench):
    record = await private_bench.records.record("t", await private_bench.submit([{}]))
    roster = Roster(private_bench.store, replace(OWN, has_worker=False), alone=True)
    assert roster.waiting("t", record)["code"] == "no_worker"


def test_a_fingerprint_follows_the_weights_and_not_the_files(tmp_path):
    def of(folder):
        return fingerprint_of(str(folder), folder)

    (first := tmp_path / "first").mkdir()
    (first / "config.json").write_text("{}")
    tensors = {name: np.zeros(100_000, np.float32) for name in "abc"} | {"bias": np.zeros(2)}
    save_file(tensors, first / "model.safetensors")
    copy = shutil.copytree(first, tmp_path / "copy", copy_function=shutil.copy)
    assert of(copy) == of(first)
    for name in tensors:
        save_file(tensors | {name: tensors[name] + 1}, copy / "model.safetensors")
        assert of(copy) != of(first)
