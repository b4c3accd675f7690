"""A batch waits for the model that it was made for."""

import json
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
    assert await bench.claim("w", 60, other) is None

    await Roster(bench.store, OWN, alone=False).refresh()
    await roster.refresh()
    assert roster.waiting("t", record) is None
    assert await bench.claim("w", 60, OWN)


@pytest.mark.anyio
async def test_a_waiting_batch_costs_no_write_and_holds_up_no_other(bench):
    async def writes():
        return (await bench.store.redis.info("persistence"))["rdb_changes_since_last_save"]

    await bench.submit([{}])
    other, before = replace(OWN, fingerprint="retrained"), await writes()
    assert await bench.claim("w", 60, other) is None
    assert await writes() == before
    later = await bench.submit_file(await bench.upload(b"{}"), weights="retrained")
    assert (await bench.claim("w", 60, other)).batch_key.endswith(later)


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


def test_a_hub_models_fingerprint_follows_its_weights_and_not_its_readme(tmp_path):
    repo = tmp_path / "models--school--tutor"
    (repo / "trees").mkdir(parents=True)
    first = {"README.md": "a", "config.json": "b", "model.safetensors": "c"}

    def of(commit, blobs):
        commit *= 40
        if blobs:
            files = {path: {"size": 1, "blob_id": blob} for path, blob in blobs.items()}
            listing = json.dumps({"format_version": 1, "files": files})
            (repo / "trees" / f"{commit}.json").write_text(listing)
        return fingerprint_of("school/tutor", repo / "snapshots" / commit)

    assert of("1", first) == of("2", first | {"README.md": "new"})
    changed = [
        of("3", first | {"config.json": "new"}),
        of("4", first | {"model.safetensors": "new"}),
    ]
    assert len({of("1", first), *changed, of("5", None), of("6", None)}) == 5
