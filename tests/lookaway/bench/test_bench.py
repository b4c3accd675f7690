import json

import pytest

from lookaway.bench.figures import figures_of, ratio
from lookaway.bench.random_weights.parts import BYTE_VOCABULARY
from lookaway.bench.timing import TimedAnswer
from lookaway.bench.workloads import FULL_STOP, LETTER
from lookaway.cli import main
from lookaway.models.model import has_gpu


def test_the_tokens_are_the_random_models():
    assert (BYTE_VOCABULARY["a"], BYTE_VOCABULARY["."]) == (LETTER, FULL_STOP)


def test_figures_of_a_run():
    facts = {"completion_tokens": 10, "prompt_tokens": 5, "num_retractions": 1}
    answers = [TimedAnswer(0, times, facts) for times in ([1, 2, 5], [2, 3, 4], [6, 7, 8])]
    run = figures_of(answers, prefill_seconds=3)
    assert (run["seconds"], run["most_at_once"], run["retractions"]) == (8, 2, 3)
    assert run["decode_tokens_per_second"] == 6
    assert (run["first_token_seconds_p50"], run["longest_pause_seconds_p50"]) == (2, 1)


def test_ratios_are_taken_within_rounds():
    ours, theirs = ([{"rate": rate} for rate in rates] for rates in ([2, 20, 9], [1, 10, 3]))
    assert ratio(ours, theirs, "rate") == (2, 2, 3)


@pytest.mark.skipif(has_gpu(), reason="a case for the CPU")
def test_a_short_run_writes_its_json_and_plot(tmp_path, capsys):
    sizes = ["--requests=3", "--output-tokens=20", "--rounds=2"]
    assert main(["bench", "varied-lengths", *sizes, f"--out={tmp_path}"]) == 0
    results = json.loads((tmp_path / "varied-lengths.json").read_bytes())
    point = results["points"]["varied-lengths"]
    assert {name: len(runs) for name, runs in point["runs"].items()} == {"mvw": 2, "off": 2}
    assert results["contenders"]["off"]["max_total_tokens"] == 8192
    printed = " ".join(capsys.readouterr().out.split())
    assert f"mvw against off {point['ratios']['off']['whole run']['median']:.3f}" in printed
    assert (tmp_path / "varied-lengths.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(has_gpu(), reason="cases for the CPU")
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["kv"], "choose from kv-bound"),
        (["h100"], "runs on a GPU"),
        (["sweep", "--only=llama.cpp"], "choose from mvw; off"),
        (["real-weights", '--set={"page_size": 16}'], "llama.cpp has no such setting"),
    ],
)
def test_refusals(capsys, words, cause):
    assert main(["bench", *words]) == 1
    assert cause in capsys.readouterr().err
