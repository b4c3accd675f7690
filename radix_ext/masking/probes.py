"""Looks inside the masked model, or changes what its layers see."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from PIL.Image import Image
from torch.nn.functional import interpolate
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from radix_ext.masking.attention import attending_with
from radix_ext.masking.model import MaskedModel

Probe = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""From a layer's number, scaled queries, keys and causal mask, to the mask that it is to use."""


def image_attention(
    masked: MaskedModel, prompt: str, images: Sequence[Image], output_ids: Sequence[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The images' share, [layers, steps], and a map of its mean over the first image."""
    inputs = masked.encode(prompt, images)
    places, shares, totals = _image_places(masked, inputs), [], []

    def record(_: int, query: torch.Tensor, keys: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        steps, group = len(output_ids), len(query) // len(keys)
        on_image = sum(
            (query[head, -steps:] @ keys[head // group].T)
            .float()
            .masked_fill(~mask[-steps:], -torch.inf)
            .softmax(-1)[:, places]
            for head in range(len(query))
        ) / len(query)
        assert isinstance(on_image, torch.Tensor)
        shares.append(on_image.sum(1))
        totals.append(on_image.mean(0))
        return mask

    with _probing(masked, record):
        masked.log_probs(prompt, images, output_ids)
    return torch.stack(shares), _as_map(masked, inputs, torch.stack(totals).mean(0))


def agreement(
    masked: MaskedModel, prompt: str, images: Sequence[Image], output_ids: Sequence[int]
) -> list[bool]:
    """For each token fed: whether the likeliest next one is the same if no output saw the image."""
    seeing, blind = (
        masked.log_probs(prompt, images, output_ids, changes).argmax(-1)
        for changes in ((), [(0, "withdraw")])
    )
    return (seeing == blind)[1:].tolist()


@torch.inference_mode()
def generate_with_shallow_image(
    masked: MaskedModel, prompt: str, images: Sequence[Image], layers: int, **options: Any
) -> list[int]:
    """Visual token withdrawal (VTW): only the first `layers` see the image, from the prompt on."""
    inputs = masked.encode(prompt, images)
    places = _image_places(masked, inputs)

    def hide(
        layer: int, query: torch.Tensor, keys: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        return mask.index_fill(1, places, False) if layer >= layers else mask

    decoder = masked.model.get_decoder()
    with ExitStack() as changes:
        if cross_layers := getattr(decoder, "cross_attention_layers", None):
            for layer in (decoder.layers[index] for index in cross_layers if index >= layers):
                changes.enter_context(layer.register_forward_hook(lambda _, args, __: args[0]))
        else:
            changes.enter_context(_probing(masked, hide))
        tokens = masked.model.generate(**inputs, **options)
    return tokens[0, inputs["input_ids"].shape[1] :].tolist()


@contextmanager
def _probing(masked: MaskedModel, probe: Probe) -> Iterator[None]:
    def attend(
        module: Any, query: Any, keys: Any, values: Any, _: Any, scaling: float, **kwargs: Any
    ) -> Any:
        new, length = query.shape[2], keys.shape[2]
        causal = torch.ones(new, length, dtype=torch.bool).tril(length - new)
        mask = probe(module.layer_idx, query[0] * scaling, keys[0], causal)[None, None]
        return sdpa_attention_forward(module, query, keys, values, mask, scaling=scaling, **kwargs)

    with attending_with(masked.model, attend):
        yield


def _image_places(masked: MaskedModel, inputs: dict[str, Any]) -> torch.Tensor:
    return (inputs["input_ids"][0] == masked.model.config.image_token_id).nonzero()[:, 0]


def _as_map(masked: MaskedModel, inputs: dict[str, Any], weights: torch.Tensor) -> torch.Tensor:
    ids = inputs["input_ids"][0]
    tokens, repeats = ids.unique_consecutive(return_counts=True)
    runs = repeats[tokens == masked.model.config.image_token_id].tolist()
    grids = [
        part.view(grid)
        for part, grid in zip(torch.split(weights, runs), masked.grids(inputs, runs), strict=True)
    ]
    # SmolVLM names each tile's place, and then adds one tile of the whole image.
    first_image = masked.processor.decode(ids).partition("<global-img>")[0]
    if not (tiles := re.findall(r"<row_(\d+)_col_(\d+)>", first_image)):
        return grids[0]
    rows, columns = map(int, tiles[-1])
    mosaic = torch.cat(
        [torch.cat(grids[row * columns : (row + 1) * columns], 1) for row in range(rows)]
    )
    return mosaic + interpolate(grids[len(tiles)][None, None], mosaic.shape)[0, 0] / len(tiles)
