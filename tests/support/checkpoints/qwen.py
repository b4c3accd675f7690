"""Random checkpoints of the Qwen families other than Qwen3-VL."""

from pathlib import Path
from typing import Any

import transformers

from lookaway.bench.random_weights.parts import byte_tokenizer
from lookaway.bench.random_weights.qwen import (
    CHAT_TEMPLATE,
    CONTROL_TOKENS,
    image_processor,
    qwen3_processor,
    save_checkpoint,
    small_config,
)


def save_qwen3_5(folder: Path) -> Path:
    """Layers 0 and 2 of the four are recurrent. The heads have the real model's sizes."""
    tokenizer = byte_tokenizer(CONTROL_TOKENS)
    tokenizer.add_tokens(["<think>", "</think>"])
    rope = {"mrope_section": [11, 11, 10], "mrope_interleaved": True, "partial_rotary_factor": 0.25}
    text = {
        "num_hidden_layers": 4,
        "full_attention_interval": 2,
        "head_dim": 256,
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 2,
    }
    config = small_config(transformers.Qwen3_5Config, tokenizer, rope, text, {})
    # SGLang reads these two, which the real config has and `transformers` does not write.
    config.text_config.full_attention_interval = text["full_attention_interval"]
    config.vision_config.deepstack_visual_indexes = []
    model_class = transformers.Qwen3_5ForConditionalGeneration
    return save_checkpoint(folder, model_class, config, qwen3_processor(tokenizer), True)


def save_qwen2_5_vl(folder: Path) -> Path:
    return _save_qwen2(folder, "Qwen2_5_VL", {"fullatt_block_indexes": [1]})


def save_qwen2_vl(folder: Path) -> Path:
    return _save_qwen2(
        folder, "Qwen2VL", {"embed_dim": 128, "hidden_size": 256, "mlp_ratio": 1, "in_chans": 3}
    )


def _save_qwen2(folder: Path, name: str, vision: dict[str, Any]) -> Path:
    """As in the real ones, the reasoning markers are ordinary text of several tokens."""
    config_class, processor_class, model_class = (
        getattr(transformers, name + part)
        for part in ("Config", "Processor", "ForConditionalGeneration")
    )
    tokenizer = byte_tokenizer(CONTROL_TOKENS)
    config = small_config(config_class, tokenizer, {"mrope_section": [16, 24, 24]}, {}, vision)
    processor = processor_class(
        image_processor(patch_size=14),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=CHAT_TEMPLATE,
    )
    return save_checkpoint(folder, model_class, config, processor, True)
