"""The server configurations that the suite runs on. One engine serves all of a set-up's tests."""

from dataclasses import dataclass, field

import pytest

from lookaway.models.model import has_gpu
from radix_ext.settings import HOST_VARIABLE

POOL_TOKENS = 2048
CHUNK_TOKENS = 128
_RANKED = {"enable_priority_scheduling": True}
_RETRACT = {"SGLANG_TEST_RETRACT": "1", "SGLANG_TEST_RETRACT_INTERVAL": "5"}
_NO_HOST = {HOST_VARIABLE: "0"}
_SMALL_HOST = {HOST_VARIABLE: "1"}
_NO_EMBEDDING_CACHE = {"SGLANG_VLM_CACHE_SIZE_MB": "0"}
_POISON = {"MALLOC_PERTURB_": "128"}
"""glibc fills new memory with bytes that are huge as floats, so that reading it shows."""
_VIDEO = {"SGLANG_EXTERNAL_MM_PROCESSOR_PACKAGE": "tests.support.decord_video"}


@dataclass(frozen=True, eq=False)
class Setup:
    name: str
    family: str
    options: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    gpu: bool = False

    @property
    def tolerance(self):
        if not self.gpu:
            return 1e-3
        # flashinfer has no fp32. Qwen2's attention has no norm, and is off by 0.14 with no option.
        return 0.25 if self.family.startswith("qwen2") else 0.1

    @property
    def logprobs(self):
        """SGLang mixes no chunks for requests that ask for log-probabilities."""
        return not self.options.get("enable_mixed_chunk")

    @property
    def page_size(self):
        return self.options.get("page_size", 1)

    @property
    def caches(self):
        return not self.options.get("disable_radix_cache")

    @property
    def has_priorities(self):
        return "enable_priority_scheduling" in self.options

    @property
    def forces_retraction(self):
        return "SGLANG_TEST_RETRACT" in self.env

    @property
    def has_host_memory(self):
        return self.env.get(HOST_VARIABLE) != "0"

    def server_options(self):
        cuda = {
            "dtype": "float16",
            "attention_backend": "triton" if self.family in ("kimi", "qwen3.5") else "flashinfer",
            "mm_attention_backend": "triton_attn",
            "sampling_backend": "pytorch",
        }
        return {
            "max_total_tokens": POOL_TOKENS,
            "chunked_prefill_size": CHUNK_TOKENS,
            "max_running_requests": 16,
            "random_seed": 0,
            # On an H100, Qwen3-VL's default of 22 would let requests finish before others begin.
            "prefill_decode_interval": 0,
            **(cuda if self.gpu else {"dtype": "float32"}),
            **self.options,
        }

    def server_env(self):
        env = {
            "SGLANG_ENABLE_STRICT_MEM_CHECK_DURING_BUSY": "1",
            "SGLANG_ENABLE_COLOCATED_BATCH_GEN": "1",
            "SGLANG_REQUEST_STATE_WAIT_TIMEOUT": "1",
            **self.env,
        }
        if not self.gpu:
            # The second check synchronises the device, and on a GPU would hide races.
            env |= {"CUDA_VISIBLE_DEVICES": "", "SGLANG_CHECK_KV_PAGE_INVARIANTS": "1"}
        else:
            env |= {"SGLANG_MAMBA_CONV_DTYPE": "float16"}
        return env


_VARIANTS = [
    ("plain", "qwen3", _RANKED, _VIDEO | _NO_EMBEDDING_CACHE),
    ("page16-retracting", "qwen3", {"page_size": 16, **_RANKED}, _RETRACT | _NO_EMBEDDING_CACHE),
    ("page64", "qwen2.5", {"page_size": 64}, _NO_HOST),
    (
        "no-overlap-retracting",
        "qwen2.5",
        {"disable_overlap_schedule": True, "prefill_decode_interval": 2},
        _RETRACT | _NO_HOST,
    ),
    ("mixed-chunk", "qwen3", {"enable_mixed_chunk": True, **_RANKED}, {}),
    (
        "no-cache-no-chunks",
        "qwen3",
        {"disable_radix_cache": True, "chunked_prefill_size": -1},
        _SMALL_HOST,
    ),
]
RANDOM_SETUPS = [
    Setup(f"{'gpu' if gpu else 'cpu'}-{family}-{name}", family, options, env, gpu)
    for gpu in (False, True)
    for name, family, options, env in _VARIANTS
]
_SLOW = {"SGLANG_EXTERNAL_MODEL_PACKAGE": "tests.support.slow_models"}
RANDOM_SETUPS.append(Setup("gpu-qwen3-slow-passes", "qwen3", env=_SLOW, gpu=True))
PLAIN = RANDOM_SETUPS[0]

_OTHER_FAMILIES = {
    "qwen2": {},
    "qwen3.5": _RANKED,
    "kimi": {"trust_remote_code": True, "page_size": 16},
    "mllama": {"page_size": 16, "mm_attention_backend": "sdpa"},
}
_ENV = {"mllama": _POISON}
FAMILY_SETUPS = [
    *(setup for setup in RANDOM_SETUPS if setup.name.endswith(("plain", "page64"))),
    *(
        Setup(
            f"{'gpu' if gpu else 'cpu'}-{family}-family", family, options, _ENV.get(family, {}), gpu
        )
        for gpu in (False, True)
        for family, options in _OTHER_FAMILIES.items()
    ),
]
ALL_RANDOM_SETUPS = list(dict.fromkeys(RANDOM_SETUPS + FAMILY_SETUPS))
# Checks need host memory, which neither set-up above with pages of 64 or with no overlap has.
_NO_OVERLAP = {"page_size": 64, "disable_overlap_schedule": True}
CHECKED_SETUPS = [
    *(setup for setup in ALL_RANDOM_SETUPS if setup.has_host_memory),
    Setup("cpu-qwen2.5-page64-no-overlap", "qwen2.5", _NO_OVERLAP),
    Setup("gpu-qwen2.5-page64-no-overlap", "qwen2.5", _NO_OVERLAP, gpu=True),
]
TWO_RANKS = Setup(
    "cpu-qwen3-two-ranks", "qwen3-two-heads", {"tp_size": 2}, {"SGLANG_CPU_OMP_THREADS_BIND": "0|1"}
)
SMOLVLM_SETUPS = [Setup("cpu-smolvlm", "smolvlm"), Setup("gpu-smolvlm", "smolvlm", gpu=True)]

_NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not has_gpu(), reason="needs a CUDA device")]


def on(*setups, where=lambda setup: True):
    """Run a test on the `engine` of each of these set-ups; by default, all with random weights."""
    params = [
        pytest.param(setup, id=setup.name, marks=_NEEDS_GPU if setup.gpu else ())
        for setup in setups or RANDOM_SETUPS
        if where(setup)
    ]
    return pytest.mark.parametrize("setup", params)


def on_both_replays():
    """A retracted request finds its prompt cached. At each page size, it also finds it evicted."""
    evicting = ("plain", "page16-retracting", "page64")
    params = [
        pytest.param(setup, evict, id=f"{name}-{setup.name}", marks=_NEEDS_GPU if setup.gpu else ())
        for setup in RANDOM_SETUPS
        for evict, name in ((False, "cached"), (True, "evicted"))
        if not evict or setup.gpu or setup.name.endswith(evicting)
    ]
    return pytest.mark.parametrize(("setup", "evict"), params)
