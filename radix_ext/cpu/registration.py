"""Enters the CPU's kernels in SGLang's registries."""

from typing import Any

import torch
from sglang.kernels.fused_op import BaseFusedOp
from sglang.srt.layers.attention.attention_registry import register_attention_backend
from sglang.srt.layers.attention.vision import QKV_BACKEND_IMPL
from sglang.srt.layers.layernorm import RMSNorm
from sglang.srt.layers.rotary_embedding.base import RotaryEmbedding
from sglang.srt.layers.rotary_embedding.mrope import MRotaryEmbedding
from sglang.srt.platforms import current_platform
from sglang.srt.server_args import add_attention_backend_choices

from radix_ext.cpu import ATTENTION_BACKEND
from radix_ext.cpu.fused import rms_norm, rotate
from radix_ext.cpu.vision import SegmentAttention


def add_fused_ops() -> None:
    platform_key = current_platform.get_dispatch_key_name()
    BaseFusedOp.register_oot_forward(RMSNorm, rms_norm, platform_key)
    BaseFusedOp.register_oot_forward(RotaryEmbedding, rotate, platform_key)
    BaseFusedOp.register_oot_forward(MRotaryEmbedding, rotate, platform_key)


def add_attention() -> None:
    add_attention_backend_choices([ATTENTION_BACKEND])
    register_attention_backend(ATTENTION_BACKEND)(_create_backend)


def add_vision_attention() -> None:
    QKV_BACKEND_IMPL["sdpa"] = SegmentAttention


def compile_nothing() -> None:
    """SGLang decorates small helpers with torch.compile, which would stall the first request."""
    torch.compiler.set_stance("force_eager")


def _create_backend(model_runner: Any) -> Any:
    # It imports the model runner, whose own import is what calls the functions above.
    from radix_ext.cpu.backend import PagedCpuBackend

    return PagedCpuBackend(model_runner)
