"""Loads a checkpoint for the masked model."""

from pathlib import Path
from typing import Any

from cachetools import LRUCache
from transformers import AutoModelForImageTextToText, AutoProcessor


def load_checkpoint(folder: Path, dtype: str = "float32") -> tuple[Any, Any]:
    """Its processor and its model."""
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    return AutoProcessor.from_pretrained(folder), model


def remember_images(model: Any) -> None:
    """A real vision tower takes seconds a tile, and a masked model reads one image many times."""
    encode, seen = model.model.get_image_features, LRUCache[bytes, Any](8)

    def remembered(pixel_values: Any, *args: Any, **kwargs: Any) -> Any:
        if (key := pixel_values.float().cpu().numpy().tobytes()) not in seen:
            seen[key] = encode(pixel_values, *args, **kwargs)
        return seen[key]

    model.model.get_image_features = remembered
