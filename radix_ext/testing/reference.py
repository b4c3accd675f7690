"""What a reply should have been: `transformers`, run once over all of it with the image masked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from PIL.Image import Image

Changes = Sequence[tuple[int, str]]
"""The `at` and `kind` of each event."""


@dataclass
class MaskedReference:
    """Shares no code with the plugin. For a model on a GPU, make that the default device."""

    processor: Any
    model: Any
    image_text: str
    """An image's place in a prompt."""
    image_options: Mapping[str, object] = field(default_factory=dict)
    bridge: str = "Let me see the image again:"

    def encode(self, prompt: str, images: Sequence[Image], **extra: Any) -> dict[str, Any]:
        if images:
            extra |= {"images": list(images), "images_kwargs": dict(self.image_options)}
        inputs = self.processor(text=[prompt], return_tensors="pt", **extra)
        return dict(inputs.to(self.model.device))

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
        fed = torch.tensor(output_ids[:-1], dtype=torch.long)
        sees = torch.ones(len(fed), dtype=torch.bool)
        for at, kind in changes:
            sees[at:] = kind != "withdraw"

        ends = [*(at for at, kind in changes if kind == "reprefill"), len(fed)]
        logits = [self._logits(inputs, fed[: ends[0]], sees[: ends[0]])]
        for at, end in pairwise(ends):
            rebuild = self._rebuilder(inputs, images, fed[:end], sees[at:end], pool)
            with self.model.get_decoder().register_forward_pre_hook(rebuild, with_kwargs=True):
                logits.append(self._logits(inputs, fed[:end], sees[:end])[-(end - at) :])
        return torch.cat(logits).log_softmax(-1)

    def _logits(self, inputs: dict[str, Any], fed: torch.Tensor, sees: torch.Tensor) -> Any:
        """After the prompt and after each `fed` token, which `sees` the image or does not."""
        ids = torch.cat([inputs["input_ids"][0], fed])
        inputs = {name: value for name, value in inputs.items() if name != "mm_token_type_ids"}
        inputs |= {"input_ids": ids[None], **self._mask_and_positions(ids, sees, inputs)}
        return self.model(**inputs, logits_to_keep=len(fed) + 1).logits[0]

    def _mask_and_positions(
        self, ids: torch.Tensor, sees: torch.Tensor, grids: Mapping[str, Any]
    ) -> dict[str, Any]:
        config = self.model.config
        types = (ids == config.image_token_id).int()
        if "video_grid_thw" in grids:
            types[ids == config.video_token_id] = 2
        visible = torch.ones(len(ids), len(ids), dtype=torch.bool).tril()
        visible[len(ids) - len(sees) :] &= sees[:, None] | (types == 0)

        positions = torch.arange(len(ids))[None]
        if hasattr(self.model.model, "get_rope_index") and types.any():
            positions, _ = self.model.model.get_rope_index(
                ids[None],
                mm_token_type_ids=types[None],
                **{name: value for name, value in grids.items() if "_grid_" in name},
            )
        return {"attention_mask": visible[None, None], "position_ids": positions}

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

    def grids(self, inputs: dict[str, Any], run_lengths: list[int]) -> list[list[int]]:
        if "image_grid_thw" in inputs:
            return (inputs["image_grid_thw"][:, 1:] // 2).tolist()
        return [[math.isqrt(length)] * 2 for length in run_lengths]


def _pool(features: torch.Tensor, grids: list[list[int]], pool: int) -> torch.Tensor:
    means = []
    for rows, columns in grids:
        image, features = features[: rows * columns], features[rows * columns :]
        for band in torch.split(image.view(rows, columns, -1), pool):
            means += [window.mean((0, 1)) for window in torch.split(band, pool, dim=1)]
    return torch.stack(means)
