"""torch's fused attention, on tensors laid out as SGLang has them."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


def attend(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, **options: Any
) -> torch.Tensor:
    """All are [tokens, heads, dim]."""
    q, k, v = (tensor.transpose(0, 1)[None] for tensor in (query, keys, values))
    return scaled_dot_product_attention(q, k, v, enable_gqa=True, **options)[0].transpose(0, 1)
