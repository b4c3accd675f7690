"""A Ray that was there before: the chart's Serve config on it, and `--ray-address`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

from lookaway.cluster.local_ray import keep_serve_on_loopback
from lookaway.system.ports import reserve_port, url_of
from lookaway.system.programs import REDIS, find_program
from tests.lookaway.gateway.test_life_cycle import assert_one_result_each, half_done_batch
from tests.support.chart import render, serve_config
from tests.support.images import noise
from tests.support.service import KEYS, LOOKAWAY, Client, Service, survivors, user, wait_for

JOINING = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "the token of the tests' cluster",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its process and address. As in the chart, secrets are in each node's environment."""
    folder = tmp_path_factory.mktemp("cluster")
    redis = psutil.Popen([find_program(REDIS), "--port", "0", "--unixsocket", "sock"], cwd=folder)
    env = {
        "LOOKAWAY_REDIS_URL": f"unix://{folder}/sock",
        "LOOKAWAY_DATA_DIR": str(folder),
    }
    ray = psutil.Popen(
        [sys.executable, "-m", "tests.support.cluster"],
        env=os.environ | JOINING | KEYS | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    yield ray, ray.stdout.readline().strip()
    ray.communicate()
    redis.kill()


def test_the_charts_serve_config_serves_and_scales_on_kv_and_drains(cluster, checkpoint, tmp_path):
    ray, address = cluster
    config = serve_config(
        render(
            f"model={checkpoint('scripted')}",
            "engine.gpus=0,engine.cpus=1,engine.maxReplicas=2",
            "settings.scale_up_seconds=0,settings.scale_down_seconds=0,settings.lease_seconds=2",
            "settings.engine_options.dtype=float32,settings.engine_options.max_total_tokens=8192",
        )
    )
    with reserve_port("127.0.0.1") as reserved:
        config["http_options"] |= {"host": "127.0.0.1", "port": reserved.getsockname()[1]}
        service = Client(url_of(reserved), ray)
    hook = f"{keep_serve_on_loopback.__module__}.{keep_serve_on_loopback.__name__}"
    config["applications"][0]["runtime_env"] = {"worker_process_setup_hook": hook}
    (path := tmp_path / "serve.yaml").write_text(yaml.safe_dump(config))
    command = [LOOKAWAY.with_name("serve"), "run", "--address", address, "--non-blocking", path]
    subprocess.run(command, env=os.environ | JOINING, check=True)
    wait_for(lambda: service.is_ready() and service.metric("engine_up") == 2, 180)

    # Whichever gateway answers, it has the batch, and the metrics of both.
    assert service.http.get("/v1/models", headers={"Authorization": ""}).status_code == 401
    assert_one_result_each(service, half_done_batch(service))
    assert {service.metric("requests_total") for _ in range(4)} == {40}
    assert len(service.engines()) == 1

    # Two requests are few, but their KV is more than one pool.
    service.slow_down(0.1)
    with ThreadPoolExecutor() as pool:
        first = service.chat(user("a" * 5000), stream=True, max_tokens=3000)
        second = pool.submit(service.chat, user("b" * 5000), max_tokens=2, timeout=300)
        wait_for(lambda: service.metric("replicas") == 4, 180)  # As each gateway sees them.
        service.slow_down(0.1)
        newest = max(service.engines(), key=psutil.Process.create_time)
        moved = service.chat(user(noise(0)), stream=True, max_tokens=600)
        first.close()
        assert second.result().usage.completion_tokens == 2

    wait_for(lambda: service.metric("replicas") == 2, 60)
    assert newest.is_running()
    service.slow_down(None)
    assert list(moved)[-1].choices[0].finish_reason == "length"
    assert survivors([newest]) == []
    assert service.metric("engine_restarts_total") == 0


def test_the_command_joins_a_cluster_and_leaves_nothing_there_when_killed(
    cluster, checkpoint, tmp_path
):
    ray, address = cluster
    there = Client("http://unused", ray)
    before = set(there.children("ServeReplica"))
    flags = ("--ray-address", address, "--cpus-per-replica", "1", "--batch-concurrency", "0")
    service = Service(checkpoint("scripted"), tmp_path, *flags, env=JOINING | KEYS)
    try:
        service.wait_until_ready()
        assert service.chat(user(noise(0)), max_tokens=3).usage.completion_tokens == 3
        wait_for(lambda: service.http.get(service.page_url).is_success)

        # No worker runs here, and the cancel completes.
        batch = service.tutor("batches", items=[{"question": "solve it"}] * 3).json()["id"]
        service.client.batches.cancel(batch)
        assert service.ended(batch).status == "cancelled"
        assert [result["error"]["code"] for result in service.results(batch)] == [
            "batch_cancelled"
        ] * 3
        ours = set(there.children("ServeReplica")) - before
        assert len(ours) == 2
    finally:
        service.kill()
    wait_for(lambda: not any(process.is_running() for process in ours))
