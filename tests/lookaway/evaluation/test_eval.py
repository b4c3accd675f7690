"""`lookaway eval` on the real service, whose scripted model answers 12 to "solve it"."""

import json

import pytest

from lookaway.cli import main
from lookaway.models.model import Model
from lookaway.protocol.chat import ChatRequest
from radix_ext.settings import PROFILE_VARIABLE
from tests.support.problems import write_problems
from tests.support.service import KEY


@pytest.fixture
def evaluate(service, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)

    def run(rows, *flags):
        words = [write_problems(tmp_path, rows), "--out", tmp_path / "out", "--url", service.url]
        assert main(["eval", *map(str, words), "--max-tokens=24", "--concurrency=8", *flags]) == 0
        return json.loads((tmp_path / "out" / "summary.json").read_bytes())

    return run


def solved(count):
    return [{"question": "solve it", "answer": 12} for _ in range(count)]


def test_figures_bad_rows_and_resuming(evaluate, service, tmp_path, capsys):
    rows = [
        *solved(2),
        {"question": "solve it", "answer": 13},
        {"question": "think for ever", "answer": 1},
        {"question": "solve it"},
        {"question": "solve it", "answer": 12, "image": "set.jsonl"},
    ]
    policy = "mvw:after=1,revisit_at=[3],look_for=2"
    summary = evaluate(rows, "--policy", policy)
    assert list(summary["policies"]) == ["off", policy, "no image"]
    ours = summary["policies"][policy]
    assert (ours["problems"], ours["accuracy"]["value"], ours["difference"]["value"]) == (4, 50, 0)
    assert (ours["truncated"], ours["withdrawn"], ours["revisits"]) == (1, 4, 4)
    assert 0 < ours["kv_reads_saved"] < summary["policies"]["no image"]["kv_reads_saved"]
    assert "too few problems" in ours["conclusion"]
    errors = capsys.readouterr().err
    assert "line 5: it has no key" in errors
    assert "line 6: set.jsonl is damaged or not an image" in errors
    assert len((tmp_path / "out" / "rows.jsonl").read_text().splitlines()) == 12

    asked = service.metric("requests_total", policy="mvw", status="200")
    assert evaluate(rows, "--policy", policy) == summary
    assert service.metric("requests_total", policy="mvw", status="200") == asked


def test_a_flip_is_shown_with_its_picture_and_where_the_image_left(evaluate, tmp_path):
    """The model picks one of three answers at random, so some of these flip."""
    rows = [{"question": "be unsure <script>", "answer": "13 cm"} for _ in range(20)]
    score = evaluate(rows, "--policy=mvw:after=0", "--temperature=1")["policies"]["mvw:after=0"]
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("<article>") == score["gained"] + score["lost"] > 0
    assert report.count("looked away") == report.count("image/jpeg") == report.count("<article>")
    assert "<script>" not in report


def test_calibration_writes_a_profile_that_the_service_applies(
    evaluate, checkpoint, tmp_path, monkeypatch
):
    calibration = evaluate(solved(20), "--calibrate")["calibration"]
    assert (calibration["confirmed"], calibration["check"]["problems"]) == (True, 10)
    assert calibration["chosen"] == {"policy": "mvw", "after": 1}

    monkeypatch.setenv(PROFILE_VARIABLE, str(tmp_path / "out" / "profile.toml"))
    model = Model.find(str(checkpoint("scripted")))
    assert model.profile.markers

    def applied(vision):
        request = ChatRequest.model_construct(vision=vision)
        return request.option(model.default_option(None)).model_dump(exclude_none=True)

    assert applied(None) == calibration["chosen"]
    assert applied({"look_for": 3}) == calibration["chosen"] | {"look_for": 3}
    assert applied({"policy": "off"}) == applied("off") == {"policy": "off"}


def test_diagnostics_show_where_the_image_is_needed(evaluate, tmp_path):
    """The answer has eight tokens. The fourth is right only if the last layer sees the image."""
    rows = [{"question": "count the dots", "answer": 17}] * 2
    summary = evaluate(rows, "--policy=off", "--temperature=0", "--diagnose")
    accuracies = {name: score["accuracy"]["value"] for name, score in summary["policies"].items()}
    assert accuracies == {"off": 100, "no image": 0}
    found = summary["diagnostics"]
    assert [point["value"] for point in found["removal"].values()] == [0] * 3 + [100] * 6
    assert {layers: point["value"] for layers, point in found["vtw"].items()} == {"1": 0, "2": 100}
    assert found["agreement"]["by_step"] == [1, 1, 0, 1, 1, 1, 1]
    assert all(0 < share < 1 for share in found["attention"]["by_layer"])
    assert (tmp_path / "out" / "report.html").read_text().count("image/png") == 5
