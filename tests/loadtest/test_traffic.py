"""A short run of each scenario, whose figures must agree with the service's own counters."""

import json
import socket
import subprocess
import sys

import msgspec
import pytest
from PIL import Image

from loadtest.traffic.__main__ import main
from loadtest.traffic.plan import Phase, Plan
from loadtest.traffic.runner import run
from loadtest.traffic.work import batch_items, visits
from lookaway.protocol.address import Address
from tests.support.service import KEY

IMAGE_TOKENS = 48
SMALL = {"policies": ("mvw",), "after": 2, "scale": 0.004, "image_size": (256, 192), "users": 3}


@pytest.fixture
def grown(service):
    """How much a counter has grown in this test."""
    before = service.samples()
    return lambda name, **labels: (
        service.metric(name, **labels) - service.metric(name, before, **labels)
    )


def load(service, name, process=None, **fields):
    plan = Plan(name, **SMALL | fields)
    summary = run(plan, Address(service.url, KEY), process=process)
    assert summary["faults"] == []
    assert "locust" not in sys.modules
    return plan, summary["policies"]["mvw"]


def tokens_of(work):
    return sum(turn.tokens for visit in work for turn in visit.turns)


def test_chat_follow_ups_find_their_image_in_the_cache(service):
    plan, figures = load(service, "chat", requests=8, think=0.01)
    people = len(list(visits(plan)))
    assert figures["statuses"] == {"200": 8}
    assert figures["output_tokens"] == tokens_of(visits(plan))
    assert figures["distinct_images"] == people < 8
    assert figures["image_tokens_computed"] == people * IMAGE_TOKENS


def test_a_class_has_each_worksheet_computed_once_under_each_policy(service, grown):
    one_by_one = SMALL | {"policies": ("off", "mvw"), "users": 1}
    plan = Plan("classroom", **one_by_one, requests=5, worksheets=2, seed=1)
    off, mvw = run(plan, Address(service.url, KEY))["policies"].values()
    for figures in (off, mvw):
        assert figures["statuses"] == {"200": 5}
        assert figures["image_tokens_computed"] == 2 * IMAGE_TOKENS
        assert figures["image_tokens_computed_again"] == 0
    assert off["kv_reads"] == mvw["kv_reads_kept"] > mvw["kv_reads"]
    assert mvw["kv_reads"] == grown("kv_reads_total", policy="mvw")


def test_the_command_reports_on_photos(service, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)
    flags = "--policies mvw --requests 3 --scale 0.004 --image-size 256x192 --sample-every 0.05"
    service.slow_down(0.02)
    assert main(["photos", "--url", service.url, "--out", str(tmp_path), *flags.split()]) == 0
    figures = json.loads((tmp_path / "summary.json").read_text())["policies"]["mvw"]
    assert figures["image_tokens_computed"] == figures["distinct_image_tokens"] == 3 * IMAGE_TOKENS
    assert "status 200 3" in " ".join(capsys.readouterr().out.split())
    for plot in ("latency.png", "timeline.png"):
        colours = {colour for _, colour in Image.open(tmp_path / plot).getcolors(1 << 16)}
        assert (31, 119, 180, 255) in colours  # The first policy's line.


def test_the_command_names_a_wrong_key(service, monkeypatch, capsys):
    monkeypatch.setenv("LOOKAWAY_API_KEY", "wrong")
    assert main(["chat", "--url", service.url]) == 1
    assert "401" in capsys.readouterr().err


def test_a_batch_runs_beside_chat_and_leaves_nothing_behind(service):
    def stored():
        return [[one.id for one in kind.list()] for kind in (client.files, client.batches)]

    client = service.client
    before = stored()
    plan, figures = load(service, "batch", requests=3, batch_items=4)
    assert (figures["statuses"], figures["batch"]["statuses"]) == ({"200": 3}, {"200": 4})
    assert figures["batch"]["output_tokens"] == tokens_of(batch_items(plan))
    assert stored() == before


def test_overload_gets_answers_and_refusals_and_leaks_no_slot(service, grown):
    # The service has 12 places, and so large a multiple sends all 24 at once.
    service.slow_down(0.02)
    _, figures = load(
        service, "overload", service.process, users=1, requests=24, multiple=1000, sample_every=0.02
    )
    assert set(figures["statuses"]) == {"200", "429"}
    assert sum(figures["statuses"].values()) == 24
    assert figures["statuses"]["429"] == grown("requests_total", status="429")
    assert figures["held_slots"] == 0
    assert min(figures["pss_bytes_by_quarter"]) > service.process.memory_full_info().pss


def test_the_service_sees_impatient_clients_hang_up(service, grown):
    # With this seed, those who leave have asked for long answers, and the others for short ones.
    service.slow_down(0.03)
    _, figures = load(service, "impatient", requests=6, users=6, scale=0.015, seed=2)
    assert figures["statuses"] == {"200": 2, "left_before": 2, "left_during": 2}
    # One who leaves before it has connected is never seen.
    assert 2 <= grown("requests_total", status="499") <= 4
    assert grown("requests_total", status="200") == 2 + 1  # And the warm-up.


def test_a_failed_connection_is_an_outcome_and_the_load_goes_on():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = Address(f"http://127.0.0.1:{deaf.getsockname()[1]}", KEY)
        phase = Phase(Plan("overload", **SMALL, requests=2), "mvw", arrivals_per_second=100)
        orders = msgspec.json.Encoder().encode_lines([address, phase, "go"])
        said = subprocess.check_output(
            [sys.executable, "-m", "loadtest.traffic.swarm"], input=orders
        )
    assert [outcome["status"] for outcome in json.loads(said.splitlines()[-1])] == ["broken"] * 2
