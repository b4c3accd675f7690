import json
import os
import re
import subprocess
from pathlib import Path

import pytest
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


def test_uploads_stay_on_a_volume_and_redis_knows_its_limit(services):
    service, store = services["lookaway"], services["redis"]
    folder = Path(service["environment"]["LOOKAWAY_FILES_DIR"])
    assert str(folder.parent) in [volume["target"] for volume in service["volumes"]]
    assert int(store["environment"]["MEMORY_LIMIT_MIB"]) << 20 == int(store["mem_limit"])
