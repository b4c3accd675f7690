"""The masked model for LLaVA-CoT, which reads its images through cross-attention."""

from contextlib import ExitStack
from typing import Any

import torch

from radix_ext.masking.model import MaskedModel


class MaskedMllama(MaskedModel):
    """A token that lacks the image skips the cross-attention layers, attention and MLP alike.

    Follows SGLang where it departs from `transformers`:
    - The vision tower's intermediate states are the inputs of the listed layers, not the outputs.
    - Text attends to the tiles that only pad an image, too.
    - All text attends to all images, even those that come after it or before a later one.
    """

    def __init__(self, *args: Any):
        super().__init__(*args)
        tower, decoder = self.model.model.vision_model, self.model.model.language_model
        tower.intermediate_layers_indices = [i - 1 for i in tower.intermediate_layers_indices]
        self._cross_layers = [decoder.layers[i] for i in decoder.cross_attention_layers]

    def _logits(self, inputs: dict[str, Any], fed: torch.Tensor, sees: torch.Tensor) -> Any:
        prompt = inputs["input_ids"][0]
        ids = torch.cat([prompt, fed])[None]
        sees = torch.cat([sees.new_ones(len(prompt), sees.shape[1]), sees])
        inputs = inputs | {"input_ids": ids, "attention_mask": None}
        if "pixel_values" in inputs:  # With no mask, `transformers` makes cross-attention causal.
            tiles = inputs["aspect_ratio_mask"].shape[1:]
            inputs["cross_attention_mask"] = torch.ones(*ids.shape, *tiles)

        def hide_tokens(_: object, args: Any, kwargs: dict[str, Any]) -> Any:
            visible = sees | ~sees.any(1, keepdim=True)  # An empty row would give NaN.
            return args, kwargs | {"cross_attention_mask": visible[None, None]}

        def skip_layer(_: object, args: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
            return torch.where(sees.any(1, keepdim=True), output, args[0])

        with ExitStack() as hooks:
            for layer in self._cross_layers:
                hooks.enter_context(layer.register_forward_hook(skip_layer))
                if sees.shape[1] > 1:
                    hook = layer.register_forward_pre_hook(hide_tokens, with_kwargs=True)
                    hooks.enter_context(hook)
            return self.model(**inputs, logits_to_keep=len(fed) + 1).logits[0]
