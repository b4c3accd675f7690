import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import redis
import yaml

from lookaway.core.settings import Settings
from tests.support.chart import CHART, DEPLOY, program

SECRETS = {
    "LOOKAWAY_API_KEYS": "one,two",
    "METRICS_KEY": "scraper",
    "REDIS_PASSWORD": "store",
    "GRAFANA_PASSWORD": "admin's",
}


def compose(*overlays, env=SECRETS):
    """`docker compose config`, which needs no Docker engine."""
    files = [f"--file={DEPLOY / name}" for name in ("compose.yaml", *overlays)]
    command = [program("docker-compose"), f"--env-file={os.devnull}", *files]
    return subprocess.run(
        [*command, "config", "--format=json"], env=env, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    return json.loads(compose().stdout)["services"]


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    done = compose(env=SECRETS | {name: ""})
    assert done.returncode
    assert name in done.stderr


def test_only_the_service_and_grafana_are_published_and_on_loopback(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", port) for port in (3000, 8000, 8001)
    }


def test_mounted_files_exist(services):
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    files = [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    assert CHART / "files/dashboard.json" in files
    assert [file for file in files if not file.is_file()] == []


def test_prometheus_has_a_key_that_the_service_takes(services):
    keys = Settings(api_keys=services["lookaway"]["environment"]["LOOKAWAY_API_KEYS"]).api_keys
    assert keys == ["one", "two", "scraper"]
    (job,) = yaml.safe_load((DEPLOY / "compose/prometheus.yaml").read_text())["scrape_configs"]
    (secret,) = services["prometheus"]["secrets"]
    assert job["authorization"]["credentials_file"] == secret["target"]


def test_each_variant_is_a_stage_of_the_dockerfile(services):
    on_gpu = json.loads(compose("compose.gpu.yaml").stdout)["services"]["lookaway"]
    assert on_gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    stages = re.findall(r"^FROM runtime AS (\w+)", (DEPLOY / "Dockerfile").read_text(), re.M)
    assert [on_gpu["build"]["target"], services["lookaway"]["build"]["target"]] == stages


def start_redis(folder, password):
    """By the script that Compose and the chart share, but on a Unix socket."""
    wrapper = folder / "redis-server"
    wrapper.write_text(f'#!/bin/sh\nexec {program("redis-server")} --port 0 --unixsocket s "$@"')
    wrapper.chmod(0o700)
    env = {"PATH": str(folder), "REDISCLI_AUTH": password}
    return subprocess.Popen([shutil.which("sh"), CHART / "files/redis.sh"], cwd=folder, env=env)


def test_redis_keeps_every_write_behind_its_password(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The path of a Unix socket must be short.
    with start_redis(tmp_path, "store") as server:
        try:
            while not Path("s").exists():
                assert server.poll() is None
                time.sleep(0.01)
            with pytest.raises(redis.AuthenticationError):
                redis.Redis(unix_socket_path="s", retry=None).ping()
            client = redis.Redis(unix_socket_path="s", password="store")
            needs = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
            assert client.config_get(*needs) == needs
        finally:
            server.kill()


def test_redis_does_not_start_without_a_password(tmp_path):
    with start_redis(tmp_path, "") as server:
        try:
            assert server.wait(timeout=5)
        finally:
            server.kill()
