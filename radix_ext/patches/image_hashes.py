"""Makes an image's shape part of its cache key."""

from collections.abc import Callable

import torch
from sglang.srt.managers.mm_utils import data_hash
from sglang.srt.managers.schedule_batch import MultimodalDataItem

_SHAPE_FIELDS = ("image_grid_thw", "image_grid_hws", "video_grid_thw", "aspect_ratio_ids")


def hash_with_grid(
    set_pad_value: Callable[[MultimodalDataItem], None], item: MultimodalDataItem
) -> None:
    """SGLang hashes the patches alone, so a wide and a tall image can share one image's KV."""
    hashed_here = item.pad_value is None and item.hash is None
    set_pad_value(item)
    data = item.model_specific_data
    shapes = [torch.as_tensor(data[name]).tolist() for name in _SHAPE_FIELDS if name in data]
    if hashed_here and shapes:
        item.set_hash(data_hash(f"{item.hash} {shapes}".encode()))
