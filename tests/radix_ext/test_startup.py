"""What a fresh process does with the plugin installed."""

import json
import os
import subprocess
import sys

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from lookaway.core.errors import EngineError
from lookaway.engine.replica import Replica
from radix_ext.cpu import ATTENTION_BACKEND
from radix_ext.cpu.precision import has_bf16
from tests.support.engine import Case, mvw
from tests.support.images import noise
from tests.support.setups import Setup, on

STOCK_ENGINE = f"""
import json, sys
import sglang as sgl

if __name__ == "__main__":
    engine = sgl.Engine(model_path=sys.argv[1], device="cpu")
    vision = {{"policy": "mvw", "after": 2}}
    sampling = {{"max_new_tokens": 6, "ignore_eos": True, "custom_params": {{"vision": vision}}}}
    sampling["logit_bias"] = {{"64": 100}}  # A letter. By chance it could write the markers.
    reply = engine.generate({IMAGE!r}, sampling, image_data=sys.argv[2])
    info = engine.get_server_info()
    events = reply["meta_info"]["vision"]["events"]
    print(json.dumps([info["attention_backend"], info["dtype"], events]))
    engine.shutdown()
"""

RIVAL_PLUGIN = """
from sglang.srt.plugins.hook_registry import HookRegistry

def install():
    apply = HookRegistry.apply_hooks

    def apply_and_overwrite():
        apply()
        from sglang.srt.managers.scheduler import Scheduler
        Scheduler._should_defer_prefill = lambda *args: False

    HookRegistry.apply_hooks = apply_and_overwrite
"""


def add_distribution(folder, name, version, entry_points=""):
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(entry_points)


def startup_failure(model, packages):
    env = {"PYTHONPATH": str(packages), "CUDA_VISIBLE_DEVICES": ""}
    with Replica(model, {}, env) as replica, pytest.raises(EngineError) as failure:
        replica.wait_until_ready()
    return str(failure.value)


def test_a_stock_engine_needs_no_argument_or_variable(checkpoint, tmp_path):
    (tmp_path / "main.py").write_text(STOCK_ENGINE)
    noise(0).save(tmp_path / "noise.png")
    output = subprocess.check_output(
        [sys.executable, "main.py", checkpoint("qwen3"), "noise.png"],
        cwd=tmp_path,
        env={"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "CUDA_VISIBLE_DEVICES": ""},
    )
    backend, dtype, events = json.loads(output.splitlines()[-1])
    assert (backend, dtype) == (ATTENTION_BACKEND, "bfloat16" if has_bf16() else "float32")
    assert events == [{"at": 2, "kind": "withdraw", "reason": "after"}]


def test_an_untested_sglang_stops_start_up(checkpoint, tmp_path):
    add_distribution(tmp_path, "sglang", "0.5.24")
    assert "SGLang 0.5.24 is untested" in startup_failure(checkpoint("qwen3"), tmp_path)


def test_a_hook_that_did_not_take_stops_start_up(checkpoint, tmp_path):
    (tmp_path / "rival.py").write_text(RIVAL_PLUGIN)
    add_distribution(tmp_path, "rival", "1", "[sglang.srt.plugins]\nrival = rival:install\n")
    assert "_should_defer_prefill is not attached" in startup_failure(checkpoint("qwen3"), tmp_path)


@on(Setup("cpu-qwen3-unsupported", "qwen3", {"skip_tokenizer_init": True}))
def test_an_unsupported_set_up_refuses_only_withdrawal(engine):
    def send(vision):
        body = engine.body(Case([], vision)) | {"text": None, "input_ids": [1, 2, 3]}
        return engine.client.post("/generate", json=body)

    refused = send(mvw(1))
    assert refused.status_code == 400
    assert "not exact with --skip-tokenizer-init" in refused.text
    assert len(send(None).json()["output_ids"]) == 16
