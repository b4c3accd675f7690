import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookaway.bench.workloads import GPU, random_model
from lookaway.cli import main
from lookaway.models.model import read_config
from lookaway.plan.checks import count_checks
from lookaway.plan.devices import GPUS
from lookaway.plan.estimate import Replica, Workload, estimate
from lookaway.plan.operations import operations_share
from lookaway.plan.shape import Shape
from radix_ext.policy.report import Event, Tokens, build_report
from radix_ext.policy.rules import CheckRules
from tests.support.service import KEY


@pytest.fixture(scope="module")
def model():
    with random_model(GPU) as (folder, _):
        yield str(folder)


@pytest.fixture(scope="module")
def shape(model):
    return Shape.of(read_config(model))


def test_the_shape_of_qwen3_vl_8b(shape):
    assert 2 * shape.slot_width == 144 * 1024
    assert shape.weights == pytest.approx(8.77e9, rel=0.03)


@pytest.mark.parametrize("family", ["smolvlm", "qwen2", "qwen2.5", "qwen3.5", "kimi", "mllama"])
def test_each_family_has_about_the_weights_of_its_checkpoint(checkpoint, family):
    from safetensors.torch import load_file

    folder = checkpoint(family)
    stored = sum(weight.numel() for weight in load_file(folder / "model.safetensors").values())
    assert 0.5 < Shape.of(read_config(str(folder))).weights / stored < 1.25


@settings(max_examples=25)
@given(st.integers(1, 5000), st.integers(2, 600), st.integers(0, 700), st.integers(6000, 50000))
def test_reads_are_the_reports_and_no_more_run_than_fit(shape, image, output, after, pool):
    replica, workload = (
        Replica(shape, GPUS["h100"], 2, pool, 64),
        Workload(image, 30, output, after),
    )
    kept, withdrawn = (estimate(replica, workload, withdraws) for withdraws in (False, True))
    prompt = Tokens(30, image)
    sizes = {"prompt": prompt, "rebuilt": prompt, "layers": shape.layers, "output_tokens": output}
    report = build_report("mvw", [Event(after, "withdraw", "after")], **sizes, recomputed_tokens=0)
    assert (withdrawn.kv_reads, kept.kv_reads) == (report.kv_reads, report.kv_reads_kept)
    assert 1 <= kept.at_once <= min(pool // (image + 31), 64)
    assert withdrawn.answers_per_second >= 0.95 * kept.answers_per_second


# The paper states no lengths. These were fitted to five of its ratios, so those five prove nothing:
# Kimi-VL at M = 500 and from layer 13, and LLaVA-CoT at M = 5, at M = 10 and from layer 20.
KIMI, LLAVA = (4971, 50, 1407), (83.6, 50, 145)


@pytest.mark.parametrize(
    ("lengths", "after", "layer_share", "published"),
    [
        (KIMI, 1407, 20 / 27, 0.775),
        (KIMI, 750, 1, 0.595),
        (LLAVA, 145, 30 / 40, 0.898),
    ],
)
def test_the_mvw_papers_other_three_ratios(lengths, after, layer_share, published):
    assert operations_share(*lengths, after, layer_share) == pytest.approx(published, abs=0.002)


@given(st.integers(1, 50), st.integers(1, 20), st.integers(1, 40), st.integers(0, 50))
def test_operations_are_the_tokens_in_view_summed_over_the_passes(image, text, output, after):
    def operations(leaves_at):
        return sum(text + step + image * (step < leaves_at) for step in range(output))

    expected = operations(after) / operations(output)
    assert operations_share(image, text, output, after) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("policy", "flags"),
    [
        ("mvw:after=200,revisit_at=[900,1500],look_for=50", "--after=200 --restored-tokens=100"),
        ("mvw:revisit=restore,glimpse=0.5", "--after=500 --restored-tokens=128 --glimpse=0.5"),
        ("checked:after=99,glimpse=0.5", "--after=99 --glimpse=0.5"),
        ("auto:glimpse=0.25", "--glimpse=0.25"),
        ("off", "--after=3072"),
    ],
)
def test_a_policy_stands_for_its_timing(model, capsys, policy, flags):
    def printed(*words):
        assert main(["plan", "--model", model, "--json", *words]) == 0
        checks = policy.startswith(("checked", "auto"))
        return json.loads(capsys.readouterr().out)["checked" if checks else "withdrawn"]

    assert printed("--policy", policy) == printed(*flags.split()) != printed()


@pytest.fixture
def plan(model, capsys):
    def run(*flags):
        assert main(["plan", "--model", model, "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_blocks_grow_while_accepted_and_a_request_that_keeps_failing_keeps_its_image():
    rules = CheckRules(after=0, glimpse=0.125, tolerance=2, look_for=16, forced=True)
    passing, failing = (count_checks(rules, 4096, rate) for rate in (0, 1))
    assert (passing.dropped, passing.looking) == (0, 0)
    assert passing.drafted + passing.checks == 4095
    assert 32 <= passing.checks <= 40
    assert failing.dropped == failing.drafted < 100
    assert failing.looking + failing.checks == 4095


def test_rejections_and_slow_copies_cost_checked_its_gain(plan):
    def gain(*flags):
        found = plan(*flags)
        return found["checked"]["answers_per_second"] / found["kept"]["answers_per_second"]

    assert gain("--rejections=0") > gain() > gain("--rejections=2.8")
    assert gain("--image-tokens=8192") > gain() > 1.2
    assert gain("--copy-gb=5") < 0.5


def test_host_memory_holds_an_image_for_each_request_and_each_check_copies_one(plan):
    checked, image_gb = plan()["checked"], 4096 * 144 * 1024 / 1e9
    assert checked["host_gb_for_images"] == pytest.approx(checked["requests_at_once"] * image_gb)
    copied = checked["answers_per_second"] * checked["checks_an_answer"] * image_gb
    assert checked["gb_a_second_copied_for_checks"] == pytest.approx(copied, rel=0.02)
    assert plan("--shared")["checked"]["host_gb_for_images"] == pytest.approx(image_gb)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "auto runs as checked from about 29 requests"),
        (["--image-tokens=500"], "auto runs as off here"),
        (["--image-tokens=0"], "auto runs as off here"),
        (["--max-running=4"], "auto runs as off here"),
        (["--image-tokens=500", "--policy=auto:after=9"], "checked here, under any load"),
        (["--output-tokens=1", "--pool-tokens=9000"], "from about 2 requests"),
    ],
)
def test_it_says_what_auto_would_do(model, capsys, flags, said):
    assert main(["plan", "--model", model, *flags]) == 0
    assert said in capsys.readouterr().out


def test_the_model_can_be_that_of_a_running_service(service, capsys, monkeypatch):
    monkeypatch.setenv("LOOKAWAY_API_KEY", KEY)
    assert main(["plan", "--url", service.url]) == 0
    by_address = capsys.readouterr().out
    assert main(["plan", "--model", str(service.model)]) == 0
    assert capsys.readouterr().out == by_address


def test_cost_and_replicas_follow_the_rate(model, capsys):
    assert main(["plan", "--model", model, "--price", "3", "--target", "10", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    for column in (plan["kept"], plan["checked"], plan["withdrawn"]):
        rate = column["answers_per_second"]
        assert column["cost_per_thousand"] == pytest.approx(3000 / 3600 / rate)
        assert column["replicas"] - 1 < 10 / (0.8 * rate) <= column["replicas"]
    assert plan["withdrawn"]["replicas"] < plan["kept"]["replicas"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--memory-gb", "16"], "leave no room for a KV pool"),
        (["--pool-tokens", "4000"], "one request does not fit"),
        (["--policy", "tvc"], "neither re-prefills"),
        (["--model", __file__], "cannot get the model"),
    ],
)
def test_what_cannot_run_is_refused(model, capsys, flags, cause):
    assert main(["plan", "--model", model, *flags]) == 1
    assert cause in capsys.readouterr().err
