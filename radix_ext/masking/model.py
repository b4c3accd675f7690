"""A `transformers` model, run once over a whole answer with the image masked where it was away."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL.Image import Image

Changes = Sequence[tuple[int, str]]
"""The `at` and `kind` of each event."""


@dataclass
class MaskedModel:
    """For a model on a GPU, make that the default device."""

    processor: Any
    model: Any
    image_text: str = ""
    """An image's place in a prompt."""
    image_options: Mapping[str, object] = field(default_factory=dict)

    def encode(self, prompt: str, images: Sequence[Image], **extra: Any) -> dict[str, Any]:
        if images:
            extra |= {"images": list(images), "images_kwargs": dict(self.image_options)}
        inputs = self.processor(text=[prompt], return_tensors="pt", **extra)
        return dict(inputs.to(self.model.device))

    @torch.inference_mode()
    def log_probs(
        self, prompt: str, images: Sequence[Image], output_ids: Sequence[int], changes: Changes = ()
    ) -> torch.Tensor:
        """[output tokens, vocabulary]: row i is the distribution that token i was drawn from."""
        fed, sees = fed_tokens(output_ids, changes)
        return self._logits(self.encode(prompt, images), fed, sees).log_softmax(-1)

    def grids(self, inputs: dict[str, Any], run_lengths: list[int]) -> list[list[int]]:
        if "image_grid_thw" in inputs:
            return (inputs["image_grid_thw"][:, 1:] // 2).tolist()
        return [[math.isqrt(length)] * 2 for length in run_lengths]

    def _logits(self, inputs: dict[str, Any], fed: torch.Tensor, sees: torch.Tensor) -> Any:
        """After the prompt and after each `fed` token.

        `sees` is [fed tokens, image tokens], or [fed tokens, 1] if each sees all of them or none.
        """
        ids = torch.cat([inputs["input_ids"][0], fed])
        inputs = {name: value for name, value in inputs.items() if name != "mm_token_type_ids"}
        inputs |= {"input_ids": ids[None], **self._mask_and_positions(ids, sees, inputs)}
        return self.model(**inputs, logits_to_keep=len(fed) + 1).logits[0]

    def _mask_and_positions(
        self, ids: torch.Tensor, sees: torch.Tensor, grids: Mapping[str, Any]
    ) -> dict[str, Any]:
        types = self._token_types(ids, grids)
        visible = torch.ones(len(ids), len(ids), dtype=torch.bool).tril()
        visible[len(ids) - len(sees) :, types != 0] &= sees

        positions = torch.arange(len(ids))[None]
        if hasattr(self.model.model, "get_rope_index") and types.any():
            positions, _ = self.model.model.get_rope_index(
                ids[None],
                mm_token_type_ids=types[None],
                **{name: value for name, value in grids.items() if "_grid_" in name},
            )
        return {"attention_mask": visible[None, None], "position_ids": positions}

    def _token_types(self, ids: torch.Tensor, grids: Mapping[str, Any]) -> torch.Tensor:
        """0 for text, 1 for an image and 2 for a video."""
        config = self.model.config
        types = (ids == config.image_token_id).int()
        if "video_grid_thw" in grids:
            types[ids == config.video_token_id] = 2
        return types


def fed_tokens(output_ids: Sequence[int], changes: Changes) -> tuple[torch.Tensor, torch.Tensor]:
    """The output tokens that the model is fed, and a column of whether each sees the image."""
    fed = torch.tensor(output_ids[:-1], dtype=torch.long)
    sees = torch.ones(len(fed), 1, dtype=torch.bool)
    for at, kind in changes:
        sees[at:] = kind != "withdraw"
    return fed, sees
