"""SmolVLM's vision tower is that of `transformers`, so SGLang's extension points miss it."""

from functools import partial
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface

from radix_ext.cpu import ATTENTION_BACKEND
from radix_ext.cpu.linear import Packed, can_pack
from radix_ext.cpu.prefill import attend


def replace_tower_kernels(model: Any) -> None:
    tower = model.vision_model
    AttentionInterface.register(ATTENTION_BACKEND, _attend_in_tiles)
    tower.config._attn_implementation = ATTENTION_BACKEND
    if not can_pack(tower.encoder.layers[0].mlp.fc1.weight):
        return
    fuse = tower.config.hidden_act == "gelu_pytorch_tanh"
    for layer in tower.encoder.layers:
        for linear in layer.modules():
            if isinstance(linear, nn.Linear):
                packed = Packed(linear.weight, gelu_tanh=fuse and linear is layer.mlp.fc1)
                linear.weight = packed.weight
                linear.forward = partial(packed, bias=linear.bias)  # type: ignore[method-assign]
        if fuse:
            layer.mlp.activation_fn = nn.Identity()


def _attend_in_tiles(
    module: nn.Module,
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: None,
    scaling: float,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    """From [tiles, heads, patches, dim] to [tiles, patches, heads, dim]."""
    tiles = zip(*(tensor.transpose(1, 2) for tensor in (query, keys, values)), strict=True)
    return torch.stack([attend(q, k, v, scaling) for q, k, v in tiles]), None
