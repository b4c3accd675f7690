"""What all commands have in common: their help, `--policy` and `--url`."""

import re

import pytest

from lookaway.cli import main
from lookaway.cli.commands import COMMANDS
from lookaway.core.settings import Settings
from lookaway.system.ports import reserve_port, url_of
from radix_ext.policy.option import SUMMARIES, VisionOption

CALLS = {
    "ask": ["a.png", "Well?"],
    "tutor": ["a.csv", "--out=out"],
    "eval": ["a.csv", "--out=out"],
    "distill": ["a.csv", "--out=out"],
    "plan": [],
}
WITH_A_POLICY = CALLS | {"serve": [], "bench": ["sweep"], "train": ["data", "--out=out"]}


@pytest.fixture
def help_of(capsys):
    def show(*words):
        with pytest.raises(SystemExit, match="0"):
            main([*words, "--help"])
        return capsys.readouterr().out

    return show


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("question,key\nWell?,1\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_its_help_shows_no_python(help_of, command):
    *parent, _ = words = command.split()
    assert f"  {command}  " in help_of(*parent)
    assert not re.search(r"dict\[|list\[|\bAny\b[,\]]|\bnull\b|\bNone\b", help_of(*words))


def test_every_setting_is_a_flag(help_of):
    text = help_of("serve")
    assert all(f"--{name.replace('_', '-')}" in text for name in Settings.model_fields)


@pytest.mark.parametrize("command", WITH_A_POLICY)
def test_the_help_explains_each_policy_and_field(help_of, command):
    text = help_of(command)
    for name, summary in SUMMARIES.items():
        assert re.search(f"  {name}  +{re.escape(summary)}", text)
    assert all(f"  {name}  " in text for name in VisionOption.model_fields if name != "policy")


@pytest.mark.parametrize("command", WITH_A_POLICY)
def test_a_bad_policy_is_refused_alike_before_any_work(capsys, tmp_path, command):
    assert main([command, *WITH_A_POLICY[command], "--policy=mvw:afetr=2"]) == 1
    assert re.match("lookaway: --policy.*afetr: unknown field", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", CALLS)
@pytest.mark.parametrize("by_variable", [False, True])
def test_a_service_that_is_not_there_is_named_alike(capsys, monkeypatch, command, by_variable):
    with reserve_port("127.0.0.1") as silent:
        url = url_of(silent)
        monkeypatch.setenv("LOOKAWAY_URL", url * by_variable)
        assert main([command, *CALLS[command], *[f"--url={url}/v1"] * (not by_variable)]) == 1
    assert f"no Lookaway service answers at {url};" in capsys.readouterr().err


@pytest.mark.parametrize("command", CALLS)
def test_an_address_and_a_model_contradict_each_other(capsys, command):
    assert main([command, *CALLS[command], "--url=http://127.0.0.1:1", "--model=a/b"]) == 1
    assert "leave out --url" in capsys.readouterr().err


@pytest.mark.parametrize("policy", ["auto", "checked"])
def test_there_is_no_training_for_a_policy_that_checks(checkpoint, capsys, policy):
    words = ["data", "--out=out", f"--model={checkpoint('qwen3')}", f"--policy={policy}"]
    assert main(["train", *words]) == 1
    assert "train for off, mvw or tvc" in capsys.readouterr().err
