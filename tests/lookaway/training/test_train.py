"""`lookaway train`, and the whole chain: distil, train, serve and evaluate."""

import json

import pytest
import torch
from safetensors.torch import load_file
from transformers import Qwen3VLVisionModel, TrainerState
from trl import SFTTrainer

from lookaway.cli import main
from lookaway.models.model import Model
from tests.support.images import noise
from tests.support.problems import write_problems
from tests.support.service import KEY

EXAMPLE = {"id": "", "question": "?", "images": ["a.png"], "answer": "Wait, it is 4.", "looks": [5]}


@pytest.fixture
def train(checkpoint, tmp_path):
    def run(out, *flags, lines=None):
        noise(0).save(tmp_path / "a.png")
        lines = lines or [json.dumps(EXAMPLE | {"question": "?" * n}) for n in range(1, 4)]
        (tmp_path / "examples.jsonl").write_text("\n".join(lines))
        words = [tmp_path, "--out", tmp_path / out, "--model", checkpoint("qwen3")]
        return main(["train", *map(str, words), "--epochs=2", "--accumulate=1", *flags])

    return run


def changed(before, after):
    old, new = (load_file(folder / "model.safetensors") for folder in (before, after))
    assert old.keys() == new.keys()
    return {name for name in old if not torch.equal(old[name], new[name])}


def test_full_training_moves_the_connector_and_not_the_tower(train, checkpoint, tmp_path):
    assert train("full", "--layout=kept", "--after=2", "--batch-size=2") == 0
    names = changed(checkpoint("qwen3"), tmp_path / "full")
    assert {"lm_head.weight", "model.visual.merger.linear_fc1.weight"} < names
    assert all("merger" in name for name in names if "visual" in name)
    assert Model.find(str(tmp_path / "full")).profile.vision == {"policy": "tvc", "after": 2}


def test_a_model_that_always_saw_the_original_is_not_reprefilled_by_default(train, tmp_path):
    assert train("kept", "--layout=kept", "--lora=4", "--pool=2") == 0
    profile = Model.find(str(tmp_path / "kept")).profile
    assert profile.vision == {"policy": "auto"}
    assert (profile.default_after, profile.default_pool) == (500, 2)


def test_under_the_mask_a_model_learns_to_carry_what_it_saw(train, tmp_path):
    """Only the pictures differ, and they have left when the answers part."""
    noise(1).save(tmp_path / "b.png")
    lines = [
        json.dumps(
            {
                "id": "",
                "question": "?",
                "images": [f"{name}.png"],
                "reasoning": f"xyz {name}",
                "answer": "",
            }
        )
        for name in "ab"
    ]
    flags = ("--policy=mvw:after=1", "--batch-size=2", "--epochs=60", "--learning-rate=1e-3")
    assert train("out", *flags, lines=lines) == 0
    steps = json.loads((tmp_path / "out" / "trainer_state.json").read_bytes())["log_history"]
    assert steps[-2]["mean_token_accuracy"] == 1
    assert Model.find(str(tmp_path / "out")).profile.vision == {"policy": "mvw", "after": 1}


def test_adapters_encode_an_image_once_even_with_checkpointing(train, monkeypatch):
    calls, forward = [], Qwen3VLVisionModel.forward
    monkeypatch.setattr(
        Qwen3VLVisionModel, "forward", lambda *a, **k: calls.append(1) or forward(*a, **k)
    )
    assert train("out", "--lora=4", '--trainer-options={"gradient_checkpointing": true}') == 0
    assert len(calls) == 1


def test_an_interrupted_run_ends_with_the_same_weights(
    train, checkpoint, tmp_path, monkeypatch, capsys
):
    flags = ("--lora=4", "--save-steps=2")
    assert train("whole", *flags) == 0
    names = changed(checkpoint("qwen3"), tmp_path / "whole")
    assert names
    assert all("language_model.layers" in name for name in names)

    def interrupt_the_second_checkpoint(state, path, save=TrainerState.save_to_json):
        if state.global_step == 4:
            raise KeyboardInterrupt
        save(state, path)

    with monkeypatch.context() as patch:
        patch.setattr(TrainerState, "save_to_json", interrupt_the_second_checkpoint)
        assert train("parts", *flags) == 130
    assert train("parts", *flags, "--pool=2") == 1
    assert train("parts", *flags) == 0
    errors = capsys.readouterr().err
    assert "holds another training run" in errors
    assert "checkpoint-2." in errors
    assert not changed(tmp_path / "whole", tmp_path / "parts")

    monkeypatch.delattr(SFTTrainer, "__init__")
    assert train("parts", *flags) == 0


@pytest.mark.parametrize(
    ("second", "says"),
    [
        ("{", "line 2: Invalid JSON"),
        (json.dumps(EXAMPLE | {"images": ["b.png"]}), "line 2: b.png is missing"),
        (json.dumps(EXAMPLE | {"images": ["examples.jsonl"]}), "line 2: examples.jsonl is damaged"),
        (json.dumps(EXAMPLE | {"looks": [99]}), "line 2: `looks` must rise"),
        (json.dumps(EXAMPLE | {"answer": "<|image_pad|>"}), "line 2: <|image_pad|> is a control"),
        (json.dumps(EXAMPLE | {"format": 2}), "line 2: format"),
        (json.dumps(EXAMPLE | {"image": "a.png"}), "line 2: image: Extra inputs"),
    ],
)
def test_a_bad_example_is_named_before_training(train, tmp_path, capsys, second, says):
    assert train("out", lines=[json.dumps(EXAMPLE), second]) == 1
    assert says in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_model_is_never_trained_over(train, checkpoint, capsys):
    assert train(checkpoint("qwen3")) == 1
    assert "Lookaway did not write it" in capsys.readouterr().err


def test_a_random_model_learns_the_teachers_answer(service, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)
    problems = write_problems(tmp_path, [{"question": "reflect on it", "answer": 12}] * 2)
    data, model, check = (tmp_path / name for name in ("data", "model", "check"))
    training = ("--epochs=60", "--accumulate=1", "--learning-rate=2e-3", "--pool=2")
    for command in [
        ("distill", problems, "--out", data, "--url", service.url, "--min-length=1"),
        ("train", data, "--out", model, "--model", checkpoint("qwen3"), *training),
        ("eval", problems, "--out", check, "--model", model, "--policy=tvc", "--max-tokens=60"),
    ]:
        assert main([*map(str, command), *["--temperature=0"] * (command[0] == "eval")]) == 0

    # The family's own profile would not heed a cue so early.
    score = json.loads((check / "summary.json").read_bytes())["policies"]["tvc"]
    assert (score["accuracy"]["value"], score["revisits"]) == (100, 2)
