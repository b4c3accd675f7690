"""`lookaway ask`, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from lookaway.client.answer import Answer
from lookaway.examples import draw_bar_chart
from lookaway.reports.savings import describe_savings
from tests.support.service import KEY

LOOKAWAY = Path(sys.executable).with_name("lookaway")
ON_CPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    path = tmp_path_factory.mktemp("ask") / "chart.png"
    draw_bar_chart().save(path)
    return path


def ask(*arguments, prefix=()):
    command = [*prefix, LOOKAWAY, "ask", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=ON_CPU)


def error_line(result):
    lines = result.stderr.splitlines()
    assert (result.returncode, result.stdout, len(lines)) == (1, "", 1), result.stderr
    return lines[0]


def test_the_answer_and_then_what_was_saved(chart):
    result = ask(chart, "What is the title of this chart?", "--policy", "mvw", "--after", 2)
    answer, summary = result.stdout.split("\n\n")
    assert "fruit sold" in answer.lower()
    assert summary.startswith("Withdrew 320 image tokens at output token 2 of ")
    assert "% fewer" in summary
    assert result.stderr == ""  # A pipe gets no progress.


def test_json_is_one_object_and_a_profile_file_is_heeded(chart, checkpoint, tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text(
        'format = 1\nname = "Mine"\narchitectures = ["Qwen3VLForConditionalGeneration"]\n'
        "max_pixels = 65536\ndefault_after = 6"
    )
    options = [
        "--model",
        checkpoint("qwen3"),
        "--profile",
        profile,
        "--max-tokens",
        10,
        "--temperature",
        0,
    ]
    options += ["--policy=mvw", "--revisit-at=8", "--json"]
    reply = json.loads(ask(chart, "Well?", *options).stdout)
    assert (reply["finish_reason"], reply["usage"]["completion_tokens"]) == ("length", 10)
    assert reply["vision"]["events"] == [
        {"at": 6, "kind": "withdraw", "reason": "after"},
        {"at": 8, "kind": "restore", "reason": "revisit_at"},
    ]


def test_each_event_is_told():
    kinds = ["withdraw", "restore", "reprefill", "reprefill_left_out"]
    events = [{"at": at, "kind": kind, "reason": "cue"} for at, kind in enumerate(kinds)]
    report = {"image_tokens": 9, "kv_reads": 110, "kv_reads_kept": 100, "recomputed_tokens": 1200}
    answer = Answer(usage={"completion_tokens": 8}, report=report | {"events": events})
    assert describe_savings(answer).splitlines()[1:] == [
        "Restored them at output token 1 of 8, on a cue.",
        "Re-prefilled the image at output token 2 of 8, on a cue.",
        "Left out a re-prefill at output token 3 of 8: the context has no room for it.",
        "KV reads: 110 instead of 100, 10% more.",
        "Revisits prefilled 1,200 tokens.",
    ]


def test_a_missing_image(tmp_path):
    assert "No such file" in error_line(ask(tmp_path / "gone.png", "Well?"))


def test_a_file_that_is_no_image(tmp_path):
    page = tmp_path / "page.png"
    page.write_text("<html></html>")
    assert "page.png is damaged or not an image" in error_line(ask(page, "Well?"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Well?", "--model", "no/such/model"], "cannot get the model no/such/model"),
        (["Well?", "--after", -1], "vision.after"),
        (["  "], "the question is empty"),
        (["Is <image> a tag?"], "<image> is a control token"),
    ],
)
def test_bad_arguments(chart, arguments, cause):
    assert cause in error_line(ask(chart, *arguments))


def test_control_tokens_of_a_tokenizer_that_is_code(chart, tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["KimiVLForConditionalGeneration"]}')
    added = {"added_tokens_decoder": {"7": {"content": "<|im_end|>", "special": True}}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(added))
    assert "is a control token" in error_line(ask(chart, "Well?<|im_end|>", "--model", tmp_path))


def test_a_model_of_an_unknown_family(chart, tmp_path):
    (tmp_path / "config.json").write_text('{"architectures": ["GPT2LMHeadModel"]}')
    line = error_line(ask(chart, "Well?", "--model", tmp_path))
    assert "GPT2LMHeadModel" in line
    assert "Qwen3-VL" in line


def test_a_model_larger_than_memory(chart, checkpoint, tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).symlink_to(checkpoint("qwen3") / name)
    with (tmp_path / "model.safetensors").open("wb") as sparse:
        sparse.truncate(psutil.virtual_memory().total)
    assert "too little memory" in error_line(ask(chart, "Well?", "--model", tmp_path))


def test_an_engine_that_runs_out_of_memory(chart):
    result = ask(chart, "Well?", prefix=["prlimit", f"--as={2 << 30}"])
    assert "too little memory" in error_line(result)


def test_the_command_imports_no_torch():
    """Not even through a library, which import-linter does not follow."""
    check = "import sys, lookaway.cli.ask, lookaway.gateway.standalone; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", check], text=True).split()


def test_a_running_service_answers_with_a_policy_and_its_fields(service, chart, monkeypatch):
    monkeypatch.setitem(ON_CPU, "LOOKAWAY_API_KEY", KEY)
    result = ask(chart, "solve it", "--url", service.url, "--policy=mvw:after=9", "--after=2")
    assert result.stderr.startswith("Perhaps\nAnswer: 99\nIdea 0;")
    assert result.stdout.startswith("Step 1: Halve")
    assert "Answer: 12\n\nWithdrew 374 image tokens at output token 2 of 8." in result.stdout


def test_the_default_is_auto_and_after_forces_its_checks(service, chart, monkeypatch):
    monkeypatch.setitem(ON_CPU, "LOOKAWAY_API_KEY", KEY)
    question = (chart, "count the dots", "--url", service.url, "--temperature=0")
    kept = ask(*question, "--revisit-at=2")
    assert "Kept all 374 image tokens" in kept.stdout
    assert "auto ignores revisit_at" in kept.stderr
    checked = ask(*question, "--after=0", "--glimpse=0", "--seed=7").stdout
    assert checked.startswith("Answer: 17 dots")
    assert "against the image rejected 1 token" in checked
