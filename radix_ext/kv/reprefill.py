"""A request's rebuilt context, in SGLang's items."""

import copy
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from sglang.srt.managers import mm_schedule
from sglang.srt.managers.mm_utils import data_hash
from sglang.srt.managers.schedule_batch import Modality, MultimodalDataItem

from radix_ext.kv.context import Context
from radix_ext.layout.pooling import Grid, mrope_positions, pool_embeddings
from radix_ext.layout.rebuild import Rebuild
from radix_ext.policy.option import OptionError
from radix_ext.policy.profiles import Profile
from radix_ext.policy.report import Tokens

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
        assert profile.image_frame
        self._inputs = prompt.inputs
        sources = sorted(prompt.inputs.mm_items, key=lambda item: item.offsets)
        self._items = [_pooled_item(source, profile, pool) for source in sources]
        grids = {item.pooled.source.offsets[0][0]: item.pooled.grid for item in self._items}
        rebuild = Rebuild(prompt.ids, grids, profile.image_frame, vocabulary, bridge, pool)
        for item, (start, grid) in zip(self._items, rebuild.pooled.items(), strict=True):
            padding = array("q", item.padding_sequence(grid.tokens))
            rebuild.tail[start : start + grid.tokens] = padding
        self._rebuild = rebuild

        image_tokens = sum(grid.tokens for grid in rebuild.pooled.values())
        self.length = len(rebuild.text) + len(rebuild.tail)
        self.tokens = Tokens(self.length - image_tokens, image_tokens)

    def context(self, output_ids: "array[int]", at: int) -> Context:
        """The context in front of output token `at`, with positions for every known token."""
        ids, grids = self._rebuild.after(output_ids[:at])
        spans = [range(start, start + grid.tokens) for start, grid in grids.items()]
        items = [copy.copy(item) for item in self._items]
        for item, span in zip(items, spans, strict=True):
            item.offsets = [(span.start, span.stop - 1)]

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


def _pooled_item(source: MultimodalDataItem, profile: Profile, pool: int) -> MultimodalDataItem:
    first, last = source.offsets[0]
    try:
        shape = source.model_specific_data[profile.grid] if profile.grid else (1, 1)
        grid = Grid.of(last + 1 - first, torch.as_tensor(shape).flatten().tolist())
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        raise OptionError(
            f"vision.revisit: the grid of the profile {profile.name} does not describe this image"
        ) from None
    item = MultimodalDataItem(modality=Modality.IMAGE)
    item.set("pooled", _Pooled(source, grid, pool))
    item.set_hash(data_hash(f"{source.hash} pooled by {pool}".encode()))
    return item
