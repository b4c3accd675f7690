"""A run that the first release began resumes. The digests here were written by that release."""

import csv
import json
from contextlib import closing

import pytest

from lookaway.cli import main
from lookaway.evaluation.arms import Arm
from lookaway.evaluation.trials import Trials
from lookaway.models.model import Model
from lookaway.problems.keyed import read_keyed_problems
from lookaway.protocol.address import Address
from lookaway.runs.journal import open_journal
from lookaway.training.options import Options
from radix_ext.policy.profiles import Profile

PROFILE = Profile(format=1, name="Mine", architectures=["Mine"], max_pixels=1000)


@pytest.fixture
def resume(tmp_path):
    """The model does not exist, so a command that had anything left to ask would fail."""
    (tmp_path / "a.png").write_bytes(b"pixels")
    (tmp_path / "a.csv").write_text("question,image,key\nHow many?,a.png,5\nAnd now?,,4\n")

    def run(command, flags, answers, **more):
        lines = [{"format": 1}]
        for digest, text in answers.items():
            usage = {"completion_tokens": 3}
            result = {"status": "ok", "reasoning": "", "text": text, "usage": usage, **more}
            lines.append({"digest": digest, "result": result})
        (state := tmp_path / "out" / ".lookaway").mkdir(parents=True)
        (state / "journal.jsonl").write_text("\n".join(map(json.dumps, lines)))
        words = [str(tmp_path / "a.csv"), f"--out={state.parent}", "--model=a/b"]
        assert main([command, *words, *flags.split()]) == 0
        return state.parent

    return run


@pytest.mark.parametrize(
    "policy", ["--policy mvw --after 3 --revisit-at 9", "--policy mvw:after=3,revisit_at=9"]
)
def test_tutor(resume, policy):
    answers = {"3b264c4eff7f03f6a6c58d75d381c412": "a", "bb91f98fb90fd904830d75c5e805beea": "b"}
    out = resume("tutor", f"{policy} --temperature 0 -n 2", answers)
    assert [json.loads(line)["text"] for line in (out / "results.jsonl").open()] == ["a", "b"]


def test_the_releases_verdicts_are_graded_again(resume):
    answers = {"3b264c4eff7f03f6a6c58d75d381c412": "a", "bb91f98fb90fd904830d75c5e805beea": "b"}
    stored = {"answer": "nicht 5", "verdict": "correct", "verdict_by": "grader"}
    flags = "--policy mvw:after=3,revisit_at=9 --temperature 0 -n 2"
    results = map(json.loads, (resume("tutor", flags, answers, **stored) / "results.jsonl").open())
    assert [(each["text"], each["verdict"]) for each in results] == [
        ("a", "incorrect"),
        ("b", "undecided"),
    ]


def test_reports_from_before_checks_reach_every_output(resume, capsys):
    report = {"policy": "mvw", "image_tokens": 9, "kv_reads": 30, "kv_reads_kept": 40}
    report |= {"recomputed_tokens": 0, "events": [{"at": 3, "kind": "withdraw", "reason": "after"}]}
    stored = {"vision": report, "samples": [{"status": "ok", "vision": report}]}
    answers = {"3b264c4eff7f03f6a6c58d75d381c412": "a", "bb91f98fb90fd904830d75c5e805beea": "b"}
    flags = "--policy mvw:after=3,revisit_at=9 --temperature 0 -n 2"
    out = resume("tutor", flags, answers, **stored)
    assert "2 ok. 25% fewer KV reads than keeping the images." in capsys.readouterr().out
    assert "25% fewer KV reads" in (out / "report.html").read_text()
    assert [json.loads(line)["vision"] for line in (out / "results.jsonl").open()] == [report] * 2
    rows = csv.DictReader((out / "results.csv").read_text("utf-8-sig").splitlines())
    assert [(row["kv_reads"], row["checks"]) for row in rows] == [("30", "")] * 2


@pytest.mark.parametrize(
    "vision", [{"policy": "auto", "max_revisits": 1, "look_for": 9}, {"policy": "mvw", "after": 3}]
)
def test_a_profile_keeps_its_option(tmp_path, vision):
    profile = {"format": 1, "name": "Mine", "architectures": ["Mine"], "max_pixels": 1000}
    config = {"architectures": ["Mine"], "radix_ext_profile": profile | {"vision": vision}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert Model.find(str(tmp_path)).default_option(None) == vision


def test_distill(resume):
    answers = {
        "a97b2669b36ffe5bed31a2ee8ea2134e": "Answer: 5",
        "7e201ece5dd2369057d878ad3cf3957f": "Answer: 5",
        "ef69ca69d833cbd8985e92d59f90acf4": "Answer: 4",
    }
    out = resume("distill", "--best-of 1 --min-length 1", answers)
    assert json.loads((out / "examples.jsonl").read_bytes())["answer"] == "Answer: 4"


def test_eval(resume, tmp_path):
    (first, _), _ = read_keyed_problems(tmp_path / "a.csv", tmp_path / "out", tmp_path, None)
    trials = Trials(None, "a/b", PROFILE, {"max_tokens": 8}, None, 1)
    digest = trials._digest(first, Arm.of({"policy": "mvw", "after": 3}))
    assert digest == "645f976aa3a492c9d81ad87b24d14592"


def test_eval_grades_the_releases_answers_again(resume, tmp_path):
    (first, _), _ = read_keyed_problems(tmp_path / "a.csv", tmp_path / "out", tmp_path, None)
    arm = Arm.of({"policy": "mvw", "after": 3})
    with closing(open_journal(tmp_path / "out", ())) as journal:
        stored = {"verdict": "incorrect", "text": "x = 5\ncheck: 5 + 1 = 6"}
        journal.note_result("645f976aa3a492c9d81ad87b24d14592", stored)
        trials = Trials(
            Address("http://127.0.0.1:1", None), "a/b", PROFILE, {"max_tokens": 8}, journal, 1
        )
        table = trials.run("answering", [first], lambda item: [arm])
    assert table[arm.name][first.id]["verdict"] == "correct"


@pytest.mark.parametrize(
    ("options", "digest"),
    [
        (Options(), "0f4a2aba113ead4613476b1bf322f78e"),
        (Options("kept", lora=4, epochs=2.0, save_steps=7), "ac8e0b456c78e9d3f5baf5baa4811891"),
    ],
)
def test_train(options, digest):
    assert options.digest("examples", Model("a/b", PROFILE)) == digest
