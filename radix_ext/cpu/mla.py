"""Multi-head latent attention on the plain CPU."""

from collections.abc import Callable
from typing import Any

from sglang.srt.configs.model_config import AttentionArch, ModelConfig
from sglang.srt.platforms import current_platform
from torch import nn

from radix_ext import hooks
from radix_ext.cpu import ATTENTION_BACKEND
from radix_ext.cpu.platform import PlainCpuPlatform


def build_portable_rope(get_rope: Callable[..., nn.Module], *args: Any, **kwargs: Any) -> nn.Module:
    """For the device `cpu`, SGLang builds only DeepSeek's scaled rotary embedding."""
    if isinstance(current_platform, PlainCpuPlatform):
        kwargs["device"] = None
    return get_rope(*args, **kwargs)


def attend_in_latent_space(model_config: ModelConfig, *args: Any, **kwargs: Any) -> None:
    """SGLang would expand the latents for a first prefill, and store them with a GPU kernel."""
    if model_config.attention_arch == AttentionArch.MLA and isinstance(
        current_platform, PlainCpuPlatform
    ):
        hooks.apply(hooks.CPU_MLA)


def add_latent_attention() -> None:
    # Imports DeepSeek's layers, which other families should not wait for.
    from sglang.srt.models.deepseek_common.attention_backend_handler import (
        AttentionBackendRegistry,
        AttnForwardMethod,
    )

    for backend in (ATTENTION_BACKEND, "torch_native"):
        AttentionBackendRegistry.register(backend, lambda layer, batch: AttnForwardMethod.MLA)
