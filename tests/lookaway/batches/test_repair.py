"""The private Redis, after a power cut."""

import os

import pytest

from lookaway.batches import private_redis
from lookaway.core.errors import StoreError
from tests.support.batch_store import DAMAGE, append_only_file, open_bench, until

pytestmark = pytest.mark.anyio


async def stopped_with_a_batch(folder):
    async with open_bench(folder) as bench:
        batch = await bench.submit([{}] * 3)
    return batch, append_only_file(folder / "redis")


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
async def test_damage_at_the_end_is_cut_off_and_its_copy_goes_in_time(
    tmp_path, monkeypatch, damage
):
    batch, file = await stopped_with_a_batch(tmp_path)
    file.write_bytes(damaged := file.read_bytes() + damage)
    monkeypatch.setattr(private_redis, "_PURGE_SECONDS", 0.05)
    (rewrite := tmp_path / "redis/temp-rewriteaof-1.aof").touch()
    async with open_bench(tmp_path) as bench, bench.worker():
        assert not rewrite.exists()
        await bench.ended(batch)
        [copy] = tmp_path.glob("redis/damaged-*")
        assert copy.read_bytes() == damaged
        os.utime(copy, (0, 0))

        async def is_gone():
            return not copy.exists()

        await until(is_gone)


async def test_damage_before_the_end_names_a_cure_that_works(tmp_path, monkeypatch, caplog):
    _, file = await stopped_with_a_batch(tmp_path)
    file.write_bytes(damaged := file.read_bytes().replace(b"MULTI\r\n", bytes(7), 1))
    monkeypatch.setattr(private_redis, "_PURGE_SECONDS", 0.05)
    async with open_bench(tmp_path) as bench:
        with pytest.raises(StoreError, match="damaged"):
            await bench.submit([{}])
        assert file.read_bytes() == damaged
        os.truncate(file, int(caplog.text.partition("truncate -s ")[2].split()[0]))
        await until(lambda: bench.submit([{}]))


async def test_a_redis_that_cannot_start_does_not_say_retry(tmp_path, monkeypatch, caplog):
    await stopped_with_a_batch(tmp_path)
    [base] = tmp_path.glob("redis/appendonlydir/*.base.*")
    base.write_bytes(bytes(100))
    monkeypatch.setattr(private_redis, "_FAILED_STARTS", 2)
    async with open_bench(tmp_path) as bench:
        with pytest.raises(StoreError, match="cannot start"):
            await bench.submit([{}])
    assert "from a backup" in caplog.text
