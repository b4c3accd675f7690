"""TVC's rebuilt context.

| the prompt without its images | the output so far | the bridge | the images, pooled |
"""

import copy
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import torch
from sglang.srt.managers import mm_schedule
from sglang.srt.managers.mm_utils import data_hash
from sglang.srt.managers.schedule_batch import Modality, MultimodalDataItem

from radix_ext.context import Context
from radix_ext.policy import OptionError
from radix_ext.pooling import Grid, mrope_positions, pool_embeddings
from radix_ext.profiles import Profile
from radix_ext.report import Tokens

_IMAGE_BYTE = b"\xff"
"""Stands for a run of image tokens. No UTF-8 text has it."""

Embed = Callable[[list[MultimodalDataItem]], Any]


@dataclass(frozen=True)
class _Pooled:
    source: MultimodalDataItem
    grid: Grid
    pool: int


class Reprefill:
    """All of one request's rebuilt context that does not depend on its output."""

    def __init__(
        self,
        prompt: Context,
        profile: Profile,
        vocabulary: Sequence[bytes],
        bridge: Sequence[int],
        pool: int,
    ):
        assert prompt.inputs
        self._inputs = prompt.inputs
        self._text, self._tail = array("q"), array("q", bridge)
        self._images: dict[int, MultimodalDataItem] = {}
        """By their starts in the tail."""

        sources = {item.offsets[0][0]: item for item in prompt.inputs.mm_items}
        units = _units(prompt)
        framed = _framed_tokens(prompt, units, profile, vocabulary)
        for index in units:
            if index in sources:
                item = _pooled_item(sources[index], profile, pool)
                self._images[len(self._tail)] = item
                self._tail.extend(item.padding_sequence(_grid(item).tokens))
            else:
                (self._tail if index in framed else self._text).append(prompt.ids[index])

        image_tokens = sum(_grid(item).tokens for item in self._images.values())
        self.length = len(self._text) + len(self._tail)
        self.tokens = Tokens(self.length - image_tokens, image_tokens)

    def context(self, output_ids: "array[int]", at: int) -> Context:
        """The context in front of output token `at`, with positions for every known token."""
        front = self._text + output_ids[:at]
        items, spans, grids = [], [], {}
        for offset, template in self._images.items():
            start, item = len(front) + offset, copy.copy(template)
            grids[start] = _grid(item)
            spans.append(range(start, start + grids[start].tokens))
            item.offsets = [(start, spans[-1].stop - 1)]
            items.append(item)

        ids = front + self._tail
        inputs, delta = replace(self._inputs, mm_items=items), 0
        if inputs.mrope_positions is not None:
            inputs.mrope_positions = mrope_positions(len(ids) + len(output_ids) - at, grids)
            delta = sum(max(grid) - grid.tokens for grid in grids.values())
        return Context(ids, inputs, spans, delta, first_output=at)


def embed_pooled_items(
    get_embedding: Callable[..., Any], embed: Embed, items: list[MultimodalDataItem], *args: Any
) -> Any:
    """Have the model's encoder also embed pooled items, from the images that they came from."""
    if not any("pooled" in item.model_specific_data for item in items):
        return get_embedding(embed, items, *args)
    device = args[-1].device

    def embed_one(item: MultimodalDataItem) -> torch.Tensor:
        if pooled := item.model_specific_data.get("pooled"):
            return pool_embeddings(embed_one(pooled.source).to(device), pooled.grid, pooled.pool)
        if cached := mm_schedule.embedding_cache.get_single(item.hash):
            return cached.embedding
        mm_schedule._move_items_to_device([item], device, embed)
        return mm_schedule._flatten_embedding_result(embed([item])).flatten(0, -2)

    return get_embedding(lambda misses: torch.cat(list(map(embed_one, misses))), items, *args)


def _units(prompt: Context) -> list[int]:
    """The index of each text token, and of the first token of each image."""
    indices = range(len(prompt.ids))
    text = (index for part in prompt.text_slices(0, len(indices)) for index in indices[part])
    return sorted([*text, *(span.start for span in prompt.image_spans)])


def _framed_tokens(
    prompt: Context, units: list[int], profile: Profile, vocabulary: Sequence[bytes]
) -> set[int]:
    """The indices of the control tokens that belong to the images, and move with them."""
    assert profile.image_frame
    images = {span.start for span in prompt.image_spans}
    pieces = [_IMAGE_BYTE if i in images else vocabulary[prompt.ids[i]] for i in units]
    starts = list(accumulate(map(len, pieces), initial=0))
    frame = profile.image_frame.encode().replace(b"{image}", _IMAGE_BYTE)
    framed = set()
    for match in re.finditer(frame, b"".join(pieces)):
        framed.update(units[bisect_left(starts, match.start()) : bisect_left(starts, match.end())])
    return framed


def _pooled_item(source: MultimodalDataItem, profile: Profile, pool: int) -> MultimodalDataItem:
    first, last = source.offsets[0]
    try:
        shape = source.model_specific_data[profile.grid] if profile.grid else (1, 1)
        *_, rows, columns = torch.as_tensor(shape).flatten().tolist()
        grid = Grid.of(last + 1 - first, (rows, columns))
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        raise OptionError(
            f"vision.revisit: the grid of the profile {profile.name} does not describe this image"
        ) from None
    item = MultimodalDataItem(modality=Modality.IMAGE)
    item.set("pooled", _Pooled(source, grid, pool))
    item.set_hash(data_hash(f"{source.hash} pooled by {pool}".encode()))
    return item


def _grid(item: MultimodalDataItem) -> Grid:
    return item.pooled.grid.pooled(item.pooled.pool)
