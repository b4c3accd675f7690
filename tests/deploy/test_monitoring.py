"""The dashboard and the alerts, against promtool and a real Prometheus."""

import itertools
import json
import math
import re
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from lookaway.system.ports import reserve_port
from lookaway.system.processes import kill_group, start
from tests.support.engine import restore
from tests.support.images import noise
from tests.support.service import KEY, LOOKAWAY, user, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS, ALERT_TESTS = DEPLOY / "helm/lookaway/files/alerts.yaml", DEPLOY / "alerts_test.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads(ALERTS.with_name("dashboard.json").read_text())
VARIABLES = {"$namespace": ".*", "$job": "lookaway", "$__rate_interval": "5m"}


def filled(query):
    return re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query)


QUERIES = {
    (panel["title"], target["refId"]): filled(target["expr"])
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
}


def tool(name):
    if not (path := LOOKAWAY.with_name(name)).exists():
        pytest.skip(f"needs {name}, which `make test` provides")
    return path


def promtool(*arguments):
    result = subprocess.run([tool("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def prometheus(service, tmp_path):
    """Calls the API of a Prometheus that scrapes the service."""
    target = {"targets": [service.url.removeprefix("http://")], "labels": {"namespace": "school"}}
    job = {"job_name": "lookaway", "authorization": {"credentials": KEY}}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [job | {"static_configs": [target]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    reserved = reserve_port("127.0.0.1")
    address = f"127.0.0.1:{reserved.getsockname()[1]}"
    process = start([tool("prometheus"), f"--web.listen-address={address}"], cwd=tmp_path)
    transport = httpx.HTTPTransport(retries=8)  # Until it listens.
    try:
        with httpx.Client(base_url=f"http://{address}", transport=transport, timeout=30) as http:
            wait_for(lambda: http.get("/-/ready").is_success)
            yield (
                lambda path, **params: (
                    http.get(f"/api/v1/{path}", params=params).raise_for_status().json()["data"]
                )
            )
    finally:
        kill_group(process)
        reserved.close()


def test_each_alert_fires_when_it_should_and_not_otherwise():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", ALERT_TESTS)
    tested = set(re.findall(r'alertname="(\w+)"', ALERT_TESTS.read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_the_doc_lists_each_alert():
    listed = re.findall(
        r"`(Lookaway\w+)`", (DEPLOY.parent / "docs/running/monitoring.md").read_text()
    )
    assert set(listed) == {rule["alert"] for rule in RULES}


def test_panels_fit_the_grid_and_follow_the_variables():
    cells = []
    for panel in DASHBOARD["panels"]:
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        assert x + width <= 24
        cells += itertools.product(range(x, x + width), range(y, y + height))
        for target in panel.get("targets", []):
            assert panel["datasource"]["uid"] == "${datasource}"
            assert not re.search(
                r'(lookaway|sglang)_\w+\b(?!{namespace=~"\$namespace", job=~"\$job")',
                target["expr"],
            )
    assert len(cells) == len(set(cells))
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])


@pytest.mark.parametrize(
    ("gateways", "replicas", "each_reports"),
    [
        pytest.param(
            ['instance="a"', 'instance="b"'], ['instance="a"', 'instance="b"'], 1, id="pods"
        ),
        pytest.param(
            ['gateway="a"', 'gateway="b"', 'gateway="c"'],
            ['replica="a"', 'replica="b"'],
            2,
            id="ray",
        ),
    ],
)
def test_two_replicas_are_counted_once_each(tmp_path, gateways, replicas, each_reports):
    def series(name, owners, values):
        return [{"series": f'{name}{{job="lookaway", {o}}}', "values": values} for o in owners]

    inputs = [
        *series("lookaway_replicas", gateways, f"{each_reports}x20"),
        *series("lookaway_engine_restarts_total", gateways, f"0+{each_reports}x20"),
        *series("lookaway_kv_reclaimable_bytes", replicas, "100x20"),
        *series("lookaway_kv_token_bytes", replicas, "4x20"),
        *series("sglang_max_total_num_tokens", replicas, "100x20"),
    ]
    expected = {
        "Replicas that can answer": 2,
        "Restarts and retries in 10 minutes": 20,
        "Share of the KV pool given back": 0.25,
    }
    checks = [
        {
            "expr": QUERIES[title, "A"],
            "eval_time": "15m",
            "exp_samples": [{"labels": "{}", "value": value}],
        }
        for title, value in expected.items()
    ]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_every_query_has_data_from_a_live_service(service, prometheus):
    def has_data(query):
        results = prometheus("query", query=query)["result"]
        return any(math.isfinite(float(result["value"][1])) for result in results)

    def send_traffic():
        service.chat(user(noise(0), "Well?"), vision=restore(1, 3), max_tokens=6)
        batch = service.tutor("batches", items=[{"question": "solve it"}]).raise_for_status().json()
        service.ended(batch["id"])
        service.http.delete(f"/v1/tutor/batches/{batch['id']}").raise_for_status()

    # A rate needs a series to be scraped before it grows.
    for _ in range(2):
        send_traffic()
        finished = service.metric("requests_total")
        wait_for(lambda n=finished: has_data(f"sum(lookaway_requests_total) >= {n}"))

    assert [name for name, query in QUERIES.items() if not has_data(query)] == []
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            assert prometheus(f"label/{label}/values", **{"match[]": filled(series)})
    named = re.findall(r"(?:lookaway|sglang)_\w+", " ".join(rule["expr"] for rule in RULES))
    assert set(named) <= set(prometheus("label/__name__/values"))
    loaded = [rule for group in prometheus("rules")["groups"] for rule in group["rules"]]
    assert [rule["health"] for rule in loaded] == ["ok"] * len(RULES)
