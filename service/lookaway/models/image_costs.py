"""What an image of some size will cost the engine, told from the processor's settings.

The gateway cannot run the processor, which needs torch.
"""

import json
import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from radix_ext.policy.profiles import Profile

_Config = Mapping[str, Any]
_Size = tuple[int, int]


class ImageCost(NamedTuple):
    tokens: int
    """Never more than the image takes, so that a request that fits is not refused."""
    pixels: int
    """No fewer than the processor makes of it, by enlarging, padding and tiling."""


def read_image_costs(
    model: Path, profile: Profile, engine_options: Mapping[str, Any]
) -> Callable[[_Size], ImageCost]:
    options = profile.processor_options
    if own := engine_options.get("mm_process_config"):
        options = (json.loads(own) if isinstance(own, str) else own).get("image", {})
    config = _read(model / "processor_config.json").get("image_processor")
    config = (config or _read(model / "preprocessor_config.json")) | options
    kind = config.get("image_processor_type") or str(config.get("auto_map"))
    if config.get("do_resize", True):
        if "Qwen2VL" in kind:
            return partial(_qwen, config)
        if "Kimi" in kind:
            return partial(_kimi, config)
        if "Idefics3" in kind:
            return partial(_smolvlm, _read(model / "processor_config.json") | config)
        if "Mllama" in kind:
            return partial(_mllama, _read(model / "config.json")["vision_config"])
    # A profile has processor options where the processor enlarges images.
    least_pixels = profile.max_pixels if profile.processor_options else 0
    return lambda size: ImageCost(1, max(math.prod(size), least_pixels))


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _qwen(config: _Config, size: _Size) -> ImageCost:
    """Sides are rounded to whole tokens, and the area is kept between two bounds."""
    side = config.get("patch_size", 14) * config.get("merge_size", 2)
    bounds = config.get("size") or {}
    least = config.get("min_pixels") or bounds.get("shortest_edge") or 56 * 56
    most = config.get("max_pixels") or bounds.get("longest_edge") or 28 * 28 * 1280
    rounded = math.prod(round(length / side) for length in size)
    if least <= rounded * side**2 <= most:
        return ImageCost(rounded, rounded * side**2)
    area = most if rounded * side**2 > most else least
    return _on_a_grid(size, math.sqrt(area / math.prod(size)), side)


def _kimi(config: _Config, size: _Size) -> ImageCost:
    """Shrunk to a number of patches, with at most 512 on a side."""
    patch = config.get("patch_size", 14)
    most = config.get("in_token_limit") or config.get("max_patches") or 4096
    patches = math.prod(max(length // patch, 1) for length in size)
    return _on_a_grid(size, min(1, math.sqrt(most / patches), 512 * patch / max(size)), 2 * patch)


def _on_a_grid(size: _Size, scale: float, side: int) -> ImageCost:
    counts = [length * scale / side for length in size]
    # The processor's own arithmetic can end just below a whole number.
    tokens = math.prod(max(math.floor(count - 1e-9), 1) for count in counts)
    return ImageCost(tokens, math.prod(math.floor(count) + 1 for count in counts) * side**2)


def _smolvlm(config: _Config, size: _Size) -> ImageCost:
    """Enlarged to one length and cut into tiles, with one more tile of the whole."""
    tile = config.get("max_image_size", {}).get("longest_edge", 364)
    longest = config.get("size", {}).get("longest_edge", 4 * tile)
    shortest = longest * min(size) // max(size)

    def tiles(shortest: int) -> int:
        cut = math.ceil(longest / tile) * max(math.ceil(shortest / tile), 1)
        return cut + 1 if cut > 1 and config.get("do_image_splitting", True) else 1

    tokens = tiles(shortest - 1) * config.get("image_seq_len", 64)
    return ImageCost(tokens, tiles(min(shortest + 2, longest)) * tile**2)


def _mllama(vision: _Config, size: _Size) -> ImageCost:
    """Every image is padded to all the tiles, each of which has one token beyond its patches."""
    tile, tiles = vision.get("image_size", 448), vision.get("max_num_tiles", 4)
    return ImageCost(tiles * ((tile // vision.get("patch_size", 14)) ** 2 + 1), tiles * tile**2)
