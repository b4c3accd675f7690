"""What a reply should have been: `transformers`, run once over all of it with the image masked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from PIL.Image import Image
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from radix_ext.masking.attention import attending_with
from radix_ext.masking.mllama import MaskedMllama
from radix_ext.masking.model import Changes, MaskedModel, fed_tokens

_QUERIES = 16
_LAYER_RUN = 8


@dataclass
class MaskedReference(MaskedModel):
    """The masked model, with re-prefills and glimpses. It shares no code with the engine."""

    bridge: str = "Let me see the image again:"

    def log_probs(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        """[output tokens, vocabulary]: row i is the distribution that token i was drawn from."""
        return self.logits(*args, **kwargs).log_softmax(-1)

    @torch.inference_mode()
    def logits(
        self,
        prompt: str,
        images: Sequence[Image],
        output_ids: Sequence[int],
        changes: Changes = (),
        pool: int = 4,
        glimpse: float = 0,
        **extra: Any,
    ) -> torch.Tensor:
        """[output tokens, vocabulary]. `glimpse` is the share of image tokens that stay in view.

        Choosing them takes one more pass. So does each re-prefill, on the rebuilt embeddings.
        """
        inputs = self.encode(prompt, images, **extra)
        fed, sees = fed_tokens(output_ids, changes)
        if glimpse and changes:
            sees = sees | self._choose_glimpse(inputs, fed[: changes[0][0] + 1], glimpse)
        ends = [*(at for at, kind in changes if kind == "reprefill"), len(fed)]
        logits = [self._logits(inputs, fed[: ends[0]], sees[: ends[0]])]
        for at, end in pairwise(ends):
            rebuild = self._rebuilder(inputs, images, fed[:end], sees[at:end], pool)
            with self.model.get_decoder().register_forward_pre_hook(rebuild, with_kwargs=True):
                logits.append(self._logits(inputs, fed[:end], sees[:end])[-(end - at) :])
        return torch.cat(logits)

    def _choose_glimpse(
        self, inputs: dict[str, Any], fed: torch.Tensor, share: float
    ) -> torch.Tensor:
        """[image tokens]: true for those to which the last of the `fed` tokens attend most.

        In each run of eight layers, only the first that attends to the image counts. At least one
        image token leaves.
        """
        layer_types = getattr(self.model.get_decoder().config, "layer_types", None) or ()
        queries = min(1 if "linear_attention" in layer_types else _QUERIES, len(fed))
        scores: dict[int, torch.Tensor] = {}

        def record(
            module: Any, query: Any, keys: Any, *args: Any, scaling: float, **kwargs: Any
        ) -> Any:
            run, is_image = module.layer_idx // _LAYER_RUN, self._image_keys(inputs, module, keys)
            if is_image.any() and run not in scores:
                prompt_keys = keys[0, :, : len(is_image)]
                prompt_keys = prompt_keys.repeat_interleave(query.shape[1] // keys.shape[1], 0)
                weights = (scaling * query[0, :, -queries:] @ prompt_keys.mT).softmax(-1)
                scores[run] = weights.sum((0, 1))[is_image]
            return sdpa_attention_forward(module, query, keys, *args, scaling=scaling, **kwargs)

        with attending_with(self.model, record):
            self._logits(inputs, fed, torch.ones(len(fed), 1, dtype=torch.bool))
        total = torch.stack(list(scores.values())).sum(0)
        best = total.topk(min(math.ceil(share * len(total)), len(total) - 1)).indices
        return torch.zeros(len(total), dtype=torch.bool).index_fill(0, best, True)

    def _image_keys(self, inputs: dict[str, Any], module: Any, keys: torch.Tensor) -> torch.Tensor:
        """For each of the prompt's keys in this attention module: whether it is an image's."""
        return self._token_types(inputs["input_ids"][0], inputs) != 0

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

    def _image_keys(self, inputs: dict[str, Any], module: Any, keys: torch.Tensor) -> torch.Tensor:
        crosses = module.layer_idx in self.model.get_decoder().cross_attention_layers
        return torch.full([keys.shape[2]], crosses)


def _pool(features: torch.Tensor, grids: list[list[int]], pool: int) -> torch.Tensor:
    means = []
    for rows, columns in grids:
        image, features = features[: rows * columns], features[rows * columns :]
        for band in torch.split(image.view(rows, columns, -1), pool):
            means += [window.mean((0, 1)) for window in torch.split(band, pool, dim=1)]
    return torch.stack(means)
