"""What a reply should have been: `transformers`, run once over all of it with the image masked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from PIL.Image import Image

from radix_ext.masking.mllama import MaskedMllama
from radix_ext.masking.model import Changes, MaskedModel, fed_tokens


@dataclass
class MaskedReference(MaskedModel):
    """The masked model, which can also re-prefill. It shares no code with the engine."""

    bridge: str = "Let me see the image again:"

    @torch.inference_mode()
    def log_probs(
        self,
        prompt: str,
        images: Sequence[Image],
        output_ids: Sequence[int],
        changes: Changes = (),
        pool: int = 4,
        **extra: Any,
    ) -> torch.Tensor:
        """[output tokens, vocabulary]: row i is the distribution that token i was drawn from.

        Each re-prefill takes one more pass, on the rebuilt embeddings.
        """
        inputs = self.encode(prompt, images, **extra)
        fed, sees = fed_tokens(output_ids, changes)
        ends = [*(at for at, kind in changes if kind == "reprefill"), len(fed)]
        logits = [self._logits(inputs, fed[: ends[0]], sees[: ends[0]])]
        for at, end in pairwise(ends):
            rebuild = self._rebuilder(inputs, images, fed[:end], sees[at:end], pool)
            with self.model.get_decoder().register_forward_pre_hook(rebuild, with_kwargs=True):
                logits.append(self._logits(inputs, fed[:end], sees[:end])[-(end - at) :])
        return torch.cat(logits).log_softmax(-1)

    def _rebuilder(
        self,
        inputs: dict[str, Any],
        images: Sequence[Image],
        fed: torch.Tensor,
        sees: torch.Tensor,
        pool: int,
    ) -> Any:
        """A hook that swaps the decoder's inputs for those after a re-prefill."""
        image_token = self.model.config.image_token_id
        text, frames = inputs["input_ids"][0].tolist(), []
        for image in images:
            frame = self.encode(self.image_text, [image], add_special_tokens=False)["input_ids"][0]
            start = next(i for i in range(len(text)) if text[i : i + len(frame)] == frame.tolist())
            del text[start : start + len(frame)]
            frames.append(frame)

        tokens, repeats = torch.cat(frames).unique_consecutive(return_counts=True)
        grids = self.grids(inputs, repeats[tokens == image_token].tolist())
        pooled = torch.tensor([[math.ceil(side / pool) for side in grid] for grid in grids])
        repeats[tokens == image_token] = pooled.prod(1)
        bridge = self.processor.tokenizer.encode(self.bridge, add_special_tokens=False)
        at = len(fed) - len(sees)
        front = torch.tensor([*text, *fed[:at], *bridge])
        ids = torch.cat([front, tokens.repeat_interleave(repeats), fed[at:]])
        pooled_thw = torch.cat([torch.ones(len(pooled), 1, dtype=torch.long), 2 * pooled], dim=1)

        def rebuild(decoder: Any, args: Any, kwargs: dict[str, Any]) -> Any:
            was_image = (inputs["input_ids"][0] == image_token).nonzero()[:, 0]
            embeds = decoder.get_input_embeddings()(ids)
            embeds[ids == image_token] = _pool(kwargs["inputs_embeds"][0, was_image], grids, pool)
            if deepstack := kwargs.get("deepstack_visual_embeds"):
                kwargs["deepstack_visual_embeds"] = [_pool(x, grids, pool) for x in deepstack]
                kwargs["visual_pos_masks"] = (ids == image_token)[None]
            layout = self._mask_and_positions(ids, sees, {"image_grid_thw": pooled_thw})
            return args, {**kwargs, **layout, "inputs_embeds": embeds[None]}

        return rebuild


class CrossAttentionReference(MaskedMllama, MaskedReference):
    """The reference for LLaVA-CoT, which has no re-prefill."""


def _pool(features: torch.Tensor, grids: list[list[int]], pool: int) -> torch.Tensor:
    means = []
    for rows, columns in grids:
        image, features = features[: rows * columns], features[rows * columns :]
        for band in torch.split(image.view(rows, columns, -1), pool):
            means += [window.mean((0, 1)) for window in torch.split(band, pool, dim=1)]
    return torch.stack(means)
