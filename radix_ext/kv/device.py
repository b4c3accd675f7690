"""Host-to-device copies that leave the device running."""

import torch
from sglang.srt.utils.common import is_pin_memory_available


def to_device(tensor: torch.Tensor, device: str | torch.device) -> torch.Tensor:
    """Copy through pinned memory: a copy from pageable memory waits for the stream."""
    if is_pin_memory_available(device):
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)
