"""`lookaway distill`. The real service is the teacher: by its batch queue, and as any endpoint."""

import json

import pytest
from datasets import load_dataset
from transformers import AutoProcessor
from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

from lookaway.cli import main
from tests.support.problems import write_problems
from tests.support.service import KEY

ROWS = [
    {"question": "solve it", "answer": 12},
    {"question": "be unsure", "answer": "13 cm"},
    {"question": "solve it", "answer": 13},
    {"question": "think for ever", "answer": 1},
    {"question": "solve it"},
    {"question": "solve it", "answer": 12, "image": "set.jsonl"},
    {"question": "solve it <video>", "answer": 12},
]


@pytest.fixture
def distill(service, tmp_path, monkeypatch):
    for role in ("API", "TEACHER", "JUDGE"):
        monkeypatch.setenv(f"LOOKAWAY_{role}_KEY", KEY)
    monkeypatch.setenv("LOOKAWAY_URL", service.url)

    def run(rows, *flags, status=0):
        words = [write_problems(tmp_path, rows), "--out", tmp_path / "out", "--concurrency=8"]
        assert main(["distill", *map(str, words), "--max-tokens=16", *flags]) == status
        return status or json.loads((tmp_path / "out" / "summary.json").read_bytes())

    return run


@pytest.mark.parametrize("outside", [False, True], ids=["batches", "endpoint"])
def test_every_problem_is_accounted_for_and_a_run_resumes(distill, service, tmp_path, outside):
    flags = ["--best-of=24", *[f"--teacher={service.url}/v1"] * outside]
    summary = distill(ROWS, *flags, "--min-length=3")
    fates = {each["place"]: each.get("stage") for each in summary["each"]}
    stages = [None, None, "rejection", "rejection", "read", "teacher", "export"]
    assert fates == {f"line {n}": stage for n, stage in enumerate(stages, 1)}
    assert summary["kept"] + sum(summary["dropped"].values()) == summary["problems"] == 7
    whys = [each.get("why") for each in summary["each"]]
    assert {"no right answer: 25 incorrect", "no right answer: 25 truncated"} < set(whys)

    first, second = map(json.loads, (tmp_path / "out" / "examples.jsonl").open())
    assert first["reasoning"].endswith("Perhaps\nAnswer: 99\nIdea 0; Idea 1; Idea 2; Idea 3;")
    assert first["answer"].endswith("Answer: 12")
    assert second["answer"].endswith("Answer: 13 cm")
    assert (tmp_path / "out" / first["images"][0]).is_file()

    # The filters are applied anew, and keeping none is a result.
    answered = {"policy": "auto" if outside else "off", "status": "200"}
    asked = service.metric("requests_total", **answered)
    again = distill(ROWS, *flags)
    assert (again["kept"], again["dropped"]["length"]) == (0, 3)
    assert service.metric("requests_total", **answered) == asked > 50


def test_the_judge_decides_only_what_the_grader_cannot(distill, service):
    rows = [{"question": "solve it", "answer": 12}, {"question": "ramble", "answer": "a dozen"}]
    flags = ("--min-length=1", "--best-of=0")
    assert distill(rows, *flags)["each"][1]["why"] == "no right answer: 1 undecided"
    judged = distill(rows, *flags, f"--judge={service.url}/v1")
    assert [each["verdict_by"] for each in judged["each"]] == ["grader", "model-labelled"]


def test_the_exports_load_in_trl(distill, checkpoint, tmp_path, monkeypatch):
    distill(ROWS[:1], "--min-length=1")
    monkeypatch.chdir(tmp_path / "out")
    processor = AutoProcessor.from_pretrained(checkpoint("scripted"))
    collate = DataCollatorForVisionLanguageModeling(processor, completion_only_loss=True)
    for layout, images in {"plain": [1], "kept": [1, 2], "dropped": [1, 1]}.items():
        rows = load_dataset("json", data_files=f"{layout}.jsonl", cache_dir=tmp_path)["train"]
        assert [row["sharegpt"][0]["value"].count("<image>") for row in rows] == images
        batch = collate(list(rows))
        assert len(batch["image_grid_thw"]) == sum(images)
        learnt = processor.decode(batch["labels"][-1][batch["labels"][-1] >= 0])
        assert "Answer: 12" in learnt
        assert "image" not in learnt


def test_an_endpoints_faults_name_their_fix(distill, service, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("LOOKAWAY_TEACHER_KEY")
    distill(ROWS, f"--teacher={service.url}/v1", status=1)
    assert "set LOOKAWAY_TEACHER_KEY" in capsys.readouterr().err
    distill(ROWS, f"--judge={service.url}", status=1)
    assert "ends like /v1" in capsys.readouterr().err
