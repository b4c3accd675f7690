"""SGLang's Llama behind the `transformers` vision tower and connector."""

from array import array
from collections.abc import Iterable

import torch
from sglang.srt.layers.logits_processor import LogitsProcessorOutput
from sglang.srt.layers.quantization.base_config import QuantizationConfig
from sglang.srt.managers.mm_utils import general_mm_embed_routine, pad_mm_tokens
from sglang.srt.managers.schedule_batch import MultimodalDataItem, MultimodalInputs
from sglang.srt.model_executor.forward_batch_info import ForwardBatch
from sglang.srt.models.llama import LlamaForCausalLM
from sglang.srt.utils import add_prefix
from torch import nn
from transformers.models.idefics3.modeling_idefics3 import (
    Idefics3Config,
    Idefics3Connector,
    Idefics3VisionTransformer,
)


class Idefics3ForConditionalGeneration(nn.Module):
    """SGLang finds a model by the architecture's name in its checkpoint."""

    def __init__(
        self,
        config: Idefics3Config,
        quant_config: QuantizationConfig | None = None,
        prefix: str = "",
    ):
        super().__init__()
        self.config = config
        # SGLang's own Idefics2 tower spells out attention in fp32, where this one is fused.
        self.vision_model = Idefics3VisionTransformer._from_config(
            config.vision_config, attn_implementation="sdpa", dtype=torch.get_default_dtype()
        )
        self.connector = Idefics3Connector(config)
        self.language_model = LlamaForCausalLM(
            config.text_config, quant_config, add_prefix("language_model", prefix)
        )

    def pad_input_ids(self, input_ids: "array[int]", inputs: MultimodalInputs) -> "array[int]":
        return pad_mm_tokens(input_ids, inputs)

    def get_image_feature(self, items: list[MultimodalDataItem]) -> torch.Tensor:
        """[tiles, tokens a tile, hidden]. Every tile is a full square, so none needs a mask."""
        weight = self.connector.modality_projection.proj.weight
        tiles = torch.cat([item.feature.to(weight) for item in items])
        return self.connector(self.vision_model(tiles).last_hidden_state)

    @torch.no_grad()
    def forward(
        self, input_ids: torch.Tensor, positions: torch.Tensor, forward_batch: ForwardBatch
    ) -> LogitsProcessorOutput:
        return general_mm_embed_routine(
            input_ids=input_ids,
            forward_batch=forward_batch,
            language_model=self.language_model,
            multimodal_model=self,
            positions=positions,
        )

    def load_weights(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        language_weights = []
        for name, weight in weights:
            if name.startswith(("model.vision_model.", "model.connector.")):
                self.get_parameter(name.removeprefix("model.")).data.copy_(weight)
            else:
                language_weights.append((name.replace("model.text_model.", "model."), weight))
        self.language_model.load_weights(language_weights)
