"""The platform that SGLang runs on when the machine has no accelerator."""

import os
from typing import Any

import torch
from sglang.srt.platforms.cpu import CpuDeviceMixin
from sglang.srt.platforms.device_mixin import PlatformEnum
from sglang.srt.platforms.interface import SRTPlatform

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
        # SGLang pins video frames without asking the platform, and pinning needs a GPU driver.
        torch.Tensor.pin_memory = torch.Tensor.contiguous  # type: ignore[assignment,method-assign]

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
        from sglang.srt.layers.attention.attention_registry import register_attention_backend
        from sglang.srt.layers.attention.vision import QKV_BACKEND_IMPL
        from sglang.srt.server_args import add_attention_backend_choices

        from radix_ext.cpu.fused import register_fused_ops
        from radix_ext.cpu.vision import SegmentAttention

        register_fused_ops(self.get_dispatch_key_name())
        add_attention_backend_choices([ATTENTION_BACKEND])
        register_attention_backend(ATTENTION_BACKEND)(_create_backend)
        QKV_BACKEND_IMPL["sdpa"] = SegmentAttention
        # SGLang decorates small helpers with torch.compile, which would stall the first request.
        torch.compiler.set_stance("force_eager")

    def post_load_model(self, model: torch.nn.Module) -> None:
        from radix_ext.cpu import smolvlm
        from radix_ext.cpu.linear import pack_linears

        if type(model).__module__ == "sglang.srt.models.qwen3_5":
            from radix_ext.cpu.delta_net import replace_kernels

            replace_kernels(model)
        if type(model).__module__ == "radix_ext.smolvlm.model":
            smolvlm.replace_kernels(model.vision_model)
        pack_linears(model)
        keep_freed_memory()


def _create_backend(model_runner: Any) -> Any:
    from radix_ext.cpu.backend import PagedCpuBackend

    return PagedCpuBackend(model_runner)
