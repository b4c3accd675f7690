"""The script that starts Redis for Compose and for the chart."""

import os
import time

import pytest
import redis

from tests.support.batch_store import DAMAGE, append_only_file
from tests.support.outside_redis import outside_redis
from tests.support.service import wait_for


def connect(url):
    """It listens while it still reads its file."""
    client = redis.Redis.from_url(url)
    wait_for(lambda: not client.info("persistence")["loading"])
    return client


def written(folder, writes=1):
    with outside_redis(folder) as (_, url):
        client = connect(url)
        for number in range(writes):
            client.pipeline().set("first", "kept").set("last", number).execute()
    return append_only_file(folder)


def test_redis_keeps_every_write_behind_its_password_and_below_its_limit(tmp_path):
    with outside_redis(tmp_path, MEMORY_LIMIT_MIB="1000") as (_, url):
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(url.replace(":store@", ""), retry=None).ping()
        needs = {
            "appendonly": "yes",
            "appendfsync": "always",
            "maxmemory": str(750 << 20),
            "maxmemory-policy": "noeviction",
        }
        assert connect(url).config_get(*needs) == needs


def test_redis_does_not_start_without_a_password(tmp_path):
    with outside_redis(tmp_path, "") as (server, _):
        assert server.poll()


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_at_the_end_is_cut_off_and_a_copy_stays_for_a_week(tmp_path, damage):
    file = written(tmp_path)
    file.write_bytes(damaged := file.read_bytes() + damage)
    with outside_redis(tmp_path) as (_, url):
        assert connect(url).get("first") == b"kept"
    [copy] = tmp_path.glob("damaged-*")
    assert copy.read_bytes() == damaged
    os.utime(copy, (0, time.time() - 7.01 * 86400))
    with outside_redis(tmp_path):
        wait_for(lambda: not copy.exists())


def test_damage_before_the_end_is_left_alone_and_the_cure_is_named(tmp_path):
    file = written(tmp_path, writes=5)
    file.write_bytes(damaged := file.read_bytes().replace(b"$5\r\nfirst", bytes(9), 1))
    with outside_redis(tmp_path) as (server, _):
        assert server.poll()
    assert "truncate -s" in (tmp_path / "log").read_text()
    assert file.read_bytes() == damaged
