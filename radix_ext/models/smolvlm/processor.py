"""Turns a prompt and its images into tokens and one item for each tile."""

from typing import Any

from sglang.srt.managers.schedule_batch import MultimodalProcessorOutput
from sglang.srt.multimodal.processors.base_processor import (
    BaseMultimodalProcessor,
    MultimodalSpecialTokens,
)


class SmolVLMProcessor(BaseMultimodalProcessor):
    # An image becomes tiles with text between them, not one run of image tokens.
    preserve_processor_input_ids = True

    def __init__(self, hf_config: Any, server_args: Any, processor: Any, *args: Any, **kwargs: Any):
        super().__init__(hf_config, server_args, processor, *args, **kwargs)
        self.mm_tokens = MultimodalSpecialTokens(image_token_id=hf_config.image_token_id)
        self.mm_tokens.build(processor)

    def process_mm_data(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        output = super().process_mm_data(*args, **kwargs)
        # With tiles as the first dimension, SGLang splits, hashes and caches them one by one.
        return {"input_ids": output["input_ids"], "pixel_values": output["pixel_values"][0]}

    async def process_mm_data_async(
        self, image_data: list[Any], input_text: str | list[int], *args: Any, **kwargs: Any
    ) -> MultimodalProcessorOutput:
        loaded = await self.load_mm_data(
            prompt=input_text, image_data=image_data, multimodal_tokens=self.mm_tokens
        )
        items, input_ids, _ = await self.process_and_combine_mm_data_async(loaded, self.mm_tokens)
        return MultimodalProcessorOutput(
            input_ids=input_ids.tolist(), mm_items=items, im_token_id=self.mm_tokens.image_token_id
        )
