"""The fastest type that this CPU computes in."""

import torch


def has_bf16() -> bool:
    """Torch emulates a type that has no instructions, at a fraction of fp32's speed."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
