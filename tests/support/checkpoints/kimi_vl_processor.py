"""The remote code of the random Kimi-VL checkpoint, into whose folder this file is copied."""

from typing import Any

from transformers import BatchFeature, ProcessorMixin


class KimiVLProcessor(ProcessorMixin):
    """Returns what the real one does: patches, and `image_grid_hws` with no time axis."""

    image_token = "<|media_pad|>"

    def __init__(self, image_processor: Any, tokenizer: Any, chat_template: str | None = None):
        super().__init__(image_processor, tokenizer, chat_template=chat_template)

    def __call__(self, images: Any = None, text: Any = None, **kwargs: Any) -> BatchFeature:
        inputs = super().__call__(images=images, text=text, **kwargs)
        if images:
            inputs["image_grid_hws"] = inputs.pop("image_grid_thw")[:, 1:]
        return inputs

    def replace_image_token(self, image_inputs: Any, image_idx: int, **kwargs: Any) -> str:
        patches = int(image_inputs["image_grid_thw"][image_idx].prod())
        return self.image_token * (patches // self.image_processor.merge_size**2)
