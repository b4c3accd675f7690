"""The platform that SGLang runs on when the machine has no accelerator."""

import os
from typing import Any

import torch
from sglang.srt.platforms.cpu import CpuDeviceMixin
from sglang.srt.platforms.device_mixin import PlatformEnum
from sglang.srt.platforms.interface import SRTPlatform

from radix_ext import hooks
from radix_ext.cpu import (
    ATTENTION_BACKEND,
    DEFAULT_POOL_TOKENS,
    DEFAULT_RUNNING_REQUESTS,
    OPENMP_DEFAULTS,
)
from radix_ext.cpu.heap import keep_freed_memory
from radix_ext.cpu.precision import has_bf16

# A running request needs three, and each takes tens of megabytes.
DEFAULT_RECURRENT_STATES = 48


class PlainCpuPlatform(CpuDeviceMixin, SRTPlatform):
    # SGLang's in-tree CPU platform would import its compiled kernels.
    _enum = PlatformEnum.OOT

    def __init__(self) -> None:
        super().__init__()
        for name, value in OPENMP_DEFAULTS.items():  # For the workers that start next.
            os.environ.setdefault(name, value)
        hooks.apply(hooks.CPU_PLATFORM)

    def get_default_attention_backend(self) -> str:
        return ATTENTION_BACKEND

    def get_device(self, device_id: int = 0) -> str:
        return "cpu"  # The default for `--device`, where SGLang cannot take a `torch.device`.

    def is_pin_memory_available(self, device: object = None) -> bool:
        return False

    def apply_server_args_defaults(self, server_args: Any) -> None:
        # SGLang has just filled in its AMX back end, which is one of those compiled kernels.
        if server_args.attention_backend in (None, "intel_amx"):
            server_args.attention_backend = ATTENTION_BACKEND
        if server_args.mem_fraction_static is None:
            # SGLang's estimate sets aside a GPU's working memory, which can be all of a laptop's.
            server_args.mem_fraction_static = 0.8
            server_args.max_total_tokens = server_args.max_total_tokens or DEFAULT_POOL_TOKENS
        if server_args.max_running_requests is None:
            server_args.max_running_requests = DEFAULT_RUNNING_REQUESTS
        if server_args.max_mamba_cache_size is None:
            server_args.max_mamba_cache_size = DEFAULT_RECURRENT_STATES
        # With any back end but Triton, SGLang runs a model that has recurrent layers with the
        # `no_buffer` strategy and no overlap. Other models ignore this.
        server_args.linear_attn_backend = "custom"
        # SGLang would run a checkpoint of fp16 or fp32 in fp16, which is several times slower.
        if server_args.dtype == "auto":
            server_args.dtype = "bfloat16" if has_bf16() else "float32"

    def init_backend(self) -> None:
        hooks.apply(hooks.CPU_BACKEND)

    def post_load_model(self, model: torch.nn.Module) -> None:
        """Runs before the pools and the back ends are made."""
        hooks.apply(hooks.CPU_FAMILIES.get(type(model).__module__, ()), model)
        hooks.apply(hooks.CPU_MODEL, model)
        keep_freed_memory()
