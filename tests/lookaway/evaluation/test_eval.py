"""`lookaway eval` on the real service, whose scripted model answers 12 to "solve it"."""

import json
import os

import pytest

from lookaway.cli import main
from lookaway.evaluation.arms import Arm
from lookaway.models.model import Model
from lookaway.protocol.chat import ChatRequest
from radix_ext.settings import PROFILE_VARIABLE
from tests.support.images import noise
from tests.support.problems import write_problems
from tests.support.service import KEY, user


@pytest.fixture
def evaluate(service, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)

    def run(rows, *flags):
        file = rows if isinstance(rows, os.PathLike) else write_problems(tmp_path, rows)
        words = [file, "--out", tmp_path / "out", "--url", service.url]
        assert main(["eval", *map(str, words), "--max-tokens=24", "--concurrency=8", *flags]) == 0
        return json.loads((tmp_path / "out" / "summary.json").read_bytes())

    return run


def solved(count):
    return [{"question": "solve it", "answer": 12} for _ in range(count)]


def answers(tmp_path):
    rows = map(json.loads, (tmp_path / "out" / "rows.jsonl").read_text().splitlines())
    return {(row["policy"], row["id"]): row for row in rows}


def test_the_default_policies_where_the_image_is_needed(evaluate, tmp_path):
    rows = [{"question": "count the dots", "answer": 17}]
    scores = evaluate(rows, "--after=0", "--temperature=0")["policies"]
    checked = [f"checked:after=0,tolerance={tolerance}" for tolerance in (1, 2, 10)]
    assert list(scores) == ["off", "mvw:after=0", "mvw:after=0,glimpse=0.125", *checked, "no image"]
    assert [scores[name]["lost"] for name in ("mvw:after=0", *checked)] == [1, 0, 0, 0]
    assert all(scores[name]["checks"] and scores[name]["acted"] for name in checked)


def test_policies_that_do_not_act(evaluate, capsys):
    policies = ["--policy=auto", "--policy=mvw:after=99"]
    summary = evaluate([{"question": "think for ever", "answer": 1}], *policies)
    assert list(summary["policies"]) == ["off", "auto", "mvw:after=99", "no image"]
    assert summary["policies"]["auto"]["conclusion"] == "not tested: it did not act"
    said = capsys.readouterr().out
    assert "Measure `checked` instead" in said
    assert "mvw:after=99 did not act" in said


def test_a_policy_that_the_service_refuses_costs_no_other(evaluate, monkeypatch):
    """The command would refuse this option itself. A model's own refusal arrives the same way."""
    arms = [Arm("refused", {"policy": "checked", "pool": 2}), Arm.of({"policy": "mvw"})]
    monkeypatch.setattr("lookaway.cli.evaluate.default_arms", lambda after: arms)
    summary = evaluate(solved(1))
    assert list(summary["policies"]) == ["off", "mvw", "no image"]
    assert summary["left_out"]["refused"].startswith("vision.pool: ")


def test_traffic(evaluate, tmp_path, capsys):
    tools = [{"type": "function", "function": {"name": "add"}}]
    bodies = {
        "dots": {"messages": [user(noise(0), "count the dots <script>")], "temperature": 0},
        "tool": {"messages": [user(noise(1), "use the tool")], "tools": tools, "model": "gpt-4o"},
        "stop": {"messages": [user(noise(2), "about pens")], "stop": "two,", "n": 2},
        "text": {"messages": [user("ramble")], "seed": 5},
        "damaged": {"messages": [user({"url": "data:image/png;base64,AAAA"}, "ramble")]},
    }
    lines = [json.dumps({"custom_id": id, "body": body}) for id, body in bodies.items()]
    (tmp_path / "batch.jsonl").write_text("\n".join([*lines, "{"]))
    summary = evaluate(tmp_path / "batch.jsonl", "--after=0")
    assert sorted(summary["left_out"]) == ["line 5", "line 6"]

    found = answers(tmp_path)
    for policy in ("off", "checked:after=0,tolerance=1"):
        assert found[policy, "tool"]["tool_calls"] == 'add{"a": 2, "b": 3}'
        assert found[policy, "stop"]["reasoning"] == "".join(f"Thought {n}; " for n in range(1, 9))
        assert found[policy, "text"]["seed"] == 5

    blind, exact = (summary["policies"][n] for n in ("mvw:after=0", "checked:after=0,tolerance=1"))
    assert (blind["problems"], blind["acted"], round(blind["agreement"]["value"])) == (4, 3, 67)
    assert (blind["rejections_in_100"], exact["agreement"]["value"]) == (None, 100)
    assert blind["kv_reads_saved"] > 0
    assert "as under `mvw`, 1 of 3 answers had a token" in capsys.readouterr().out

    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("<article>") == report.count("image/jpeg") == 1
    assert "<script>" not in report


def test_sampled_answers_are_paired(evaluate, tmp_path):
    """The model picks one of three answers at random."""
    rows = [{"question": "be unsure", "answer": "13 cm"}] * 8
    score = evaluate(rows, "--policy=mvw:after=0", "--temperature=1")["policies"]["mvw:after=0"]
    assert score["agreement"]["value"] == 100
    assert 0 < score["accuracy"]["value"] < 100


def test_an_older_journal_resumes_and_other_weights_are_asked_again(evaluate, service, tmp_path):
    def run():
        before = service.metric("requests_total", status="200")
        summary = evaluate(solved(1), "--policy=mvw:after=1")
        return summary["policies"], service.metric("requests_total", status="200") - before

    scores, _ = run()
    journal = tmp_path / "out" / ".lookaway" / "journal.jsonl"
    records = [json.loads(line) for line in journal.read_text().split("\n") if '"vision"' in line]
    for result in (record["result"] for record in records):
        del result["seed"], result["tool_calls"]
        for name in ("glimpse_tokens", "checks", "rejections", "dropped_tokens"):
            del result["vision"][name]
    journal.write_text("\n".join(map(json.dumps, [{"format": 1}, *records])))
    assert run() == (scores, 0)

    weights = service.model / "model.safetensors"
    os.utime(weights, ns=(0, weights.stat().st_mtime_ns + 1000))
    assert [run()[1], run()[1]] == [3, 0]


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


def test_a_flip_is_shown_with_its_image_and_where_the_image_left(evaluate, tmp_path):
    rows = [{"question": "count the dots <script>", "answer": 17}, *solved(1)]
    score = evaluate(rows, "--policy=mvw:after=0", "--temperature=0")["policies"]["mvw:after=0"]
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("<article>") == score["lost"] == 1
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


def test_removal_keeps_its_eighths_on_short_answers_and_after_the_reasoning(evaluate, tmp_path):
    """The first answer has three tokens. A third of the second follows its reasoning."""
    rows = [{"question": "be unsure", "answer": "13 cm"}, {"question": "about pens", "answer": 1}]
    found = evaluate(rows, "--policy=off", "--temperature=0", "--diagnose=removal")["diagnostics"]
    assert list(found["removal"]) == [*(f"{k}/8" for k in range(8)), "off"]
    assert len({point["high"] for point in found["removal"].values()}) == 1

    lines = (tmp_path / "out" / ".lookaway" / "journal.jsonl").read_text().splitlines()
    pens = [json.loads(line)["result"] for line in lines if "Thought" in line]
    left_at = [event["at"] for result in pens for event in result["vision"]["events"]]
    assert left_at == [k * pens[0]["tokens"] // 8 for k in range(8)]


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
