"""Linear layers on weights that are laid out for oneDNN once, and not again in every call."""

from typing import Any

import torch
from sglang.srt.layers.logits_processor import LogitsProcessor
from sglang.srt.layers.quantization.unquant import (
    UnquantizedEmbeddingMethod,
    UnquantizedLinearMethod,
)
from sglang.srt.layers.vocab_parallel_embedding import ParallelLMHead
from torch import nn

from radix_ext.cpu.one_row import OneRow, can_multiply

_USUAL_ROWS = 32
_SMALL_MODEL_BYTES = 2 << 30
"""A larger model is slow from reading its weights, so a second copy would only cost memory."""


def can_pack(weight: torch.Tensor) -> bool:
    if weight.ndim != 2 or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    if weight.dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return weight.dtype == torch.float32


class Packed:
    """A weight, and its product with an input."""

    def __init__(self, weight: torch.Tensor, gelu_tanh: bool = False):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self.weight = nn.Parameter(packed, requires_grad=False)
        self._then = ("gelu", (), "tanh") if gelu_tanh else ("none", (), "")

    def __call__(self, x: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise.default(x, self.weight, bias, *self._then)


class _PackedMethod(Packed):
    """As SGLang calls it. With `keep_plain`, one row is multiplied by the plain weight."""

    def __init__(self, weight: torch.Tensor, keep_plain: bool):
        super().__init__(weight)
        self._one_row = OneRow(weight) if keep_plain and can_multiply(weight) else None

    def apply(
        self, layer: nn.Module, x: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        if self._one_row and bias is None and x.shape[:-1] == (1,):
            return self._one_row(x)
        return self(x, bias)


class PackedLinearMethod(_PackedMethod, UnquantizedLinearMethod):
    pass


class PackedHeadMethod(_PackedMethod, UnquantizedEmbeddingMethod):
    pass


def pack_linears(model: nn.Module) -> None:
    """SGLang's unquantised layers and output head. The packed weight replaces the plain one."""
    modules: list[Any] = list(model.modules())
    small = sum(each.nbytes for each in model.parameters()) <= _SMALL_MODEL_BYTES
    for layer in modules:
        method = getattr(layer, "quant_method", None)
        if type(method) is UnquantizedLinearMethod and can_pack(layer.weight):
            keep_plain = small and layer.bias is None
            layer.quant_method = packed = PackedLinearMethod(layer.weight, keep_plain)
            layer.weight = packed.weight

    if any(isinstance(each, LogitsProcessor) and each.use_fp32_lm_head for each in modules):
        return
    for head in {getattr(module, "lm_head", None) for module in modules}:
        method = getattr(head, "quant_method", None)
        if head and type(method) is UnquantizedEmbeddingMethod and can_pack(head.weight):
            head.quant_method = packed_head = PackedHeadMethod(head.weight, small)
            if isinstance(head, ParallelLMHead):  # Otherwise it is also the embedding table.
                head.weight = packed_head.weight
