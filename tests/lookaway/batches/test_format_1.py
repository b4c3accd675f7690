"""Data that the first release wrote opens whole.

`format_1.aof` is that release's append-only file, written with its clock set to the year 2100. It
has two uploads, a finished tutoring batch, one with an item done and one leased, and a chat batch.
"""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from lookaway.batches.owners import Owners
from lookaway.batches.roster import Offer
from tests.support.batch_store import open_bench, until

pytestmark = pytest.mark.anyio
ITEMS = [
    {"question": f"q{n}", "image": f"data:image/png;base64,{'AB'[n % 2] * 8}"} for n in range(4)
]
OWN = Offer("model", "weights", ("t", "new"))


@pytest.fixture(params=["private", "outside"])
async def bench(request, tmp_path):
    folder = tmp_path / ("redis" if request.param == "private" else "") / "appendonlydir"
    folder.mkdir(parents=True)
    (folder / "1.incr.aof").write_bytes(Path(__file__).with_name("format_1.aof").read_bytes())
    (folder / "appendonly.aof.manifest").write_text("file 1.incr.aof seq 1 type i\n")
    async with open_bench(tmp_path, request.param) as bench:
        bench.chat, bench.begun, bench.finished = (
            await until(lambda: bench.records.page("t", None, None, 9))
        )["data"]
        yield bench


@pytest.mark.parametrize("tenant", ["t", "new"], ids=["same key", "rotated"])
async def test_files_results_and_unfinished_items(bench, tenant):
    if tenant != "t":
        await (owners := Owners(bench.contents)).move((await owners.all())[0], tenant)
    file = bench.finished["input_file_id"]
    assert await bench.download(file, tenant) == "\n".join(map(json.dumps, ITEMS)).encode()
    assert len((await bench.download(bench.finished["output_file_id"], tenant)).splitlines()) == 4
    assert (bench.begun["progress"], bench.begun["metadata"]) == (0.25, {"class": "7b"})

    leases = [await bench.claim("w", 0, OWN) for _ in range(2)]
    [chat] = [json.loads(await bench.queue.body_of(x)) for x in leases if x.item.id == "a"]
    assert chat == {"model": "default", "image": "data:,C"}
    await bench.records.delete(tenant, bench.chat["id"])
    again = await bench.submit_file(file, tenant)
    await bench.files.delete(tenant, file)
    async with bench.worker(offer=OWN):
        for batch in (bench.finished["id"], bench.begun["id"], again):
            results = await bench.ended(batch, tenant)
            assert [results[n]["asked"] for n in range(4)] == ITEMS
    assert await bench.store.redis.get("lookaway:format") == b"2"


@pytest.mark.parametrize("has_name", [True, False])
async def test_a_batch_stays_with_the_first_weights_that_it_meets(bench, has_name):
    await bench.records.delete("t", bench.chat["id"])
    if not has_name:
        await bench.store.redis.hdel(f"lookaway:t:{bench.begun['id']}", "model")
    else:
        assert await bench.claim("w", 60, replace(OWN, model="next")) is None
    assert await bench.claim("w", 60, OWN)
    assert await bench.claim("w", 60, replace(OWN, fingerprint="retrained")) is None
    assert await bench.claim("w", 60, OWN)
