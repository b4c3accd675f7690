"""A Qwen3-VL checkpoint with random weights and a tokenizer of bytes, built with no download."""

from pathlib import Path
from typing import Any

import transformers

from lookaway.bench.random_weights.parts import SMALL_TEXT, byte_tokenizer, same_weights_each_time

CONTROL_TOKENS = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
"""An image's place in a prompt."""

CHAT_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n<tools>{{ tools | tojson }}</tools> Call them as "
    '<tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call><|im_end|>\n{% endif %}'
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content or [] %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}" + IMAGE + "{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{{ '<think>\\n' }}{% endif %}"
)

_SMALL_VISION = {
    "depth": 2,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_heads": 2,
    "initializer_range": 0.1,
}


def save_qwen3_vl(
    folder: Path,
    text: dict[str, Any] | None = None,
    vision: dict[str, Any] | None = None,
    weights: bool = True,
) -> Path:
    """`text` and `vision` override the small shape. With no weights, load it as `dummy`."""
    tokenizer = byte_tokenizer(CONTROL_TOKENS)
    tokenizer.add_tokens(["<think>", "</think>"])
    rope = {"mrope_section": [24, 20, 20], "mrope_interleaved": True}
    config = small_config(
        transformers.Qwen3VLConfig,
        tokenizer,
        rope,
        text={"head_dim": 128, **(text or {})},
        vision={"deepstack_visual_indexes": [0], **(vision or {})},
    )
    model_class = transformers.Qwen3VLForConditionalGeneration
    return save_checkpoint(folder, model_class, config, qwen3_processor(tokenizer), weights)


def qwen3_processor(tokenizer: Any) -> Any:
    return transformers.Qwen3VLProcessor(
        image_processor(patch_size=16),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=CHAT_TEMPLATE,
    )


def image_processor(patch_size: int) -> Any:
    token_pixels = (2 * patch_size) ** 2
    size = {"shortest_edge": 4 * token_pixels, "longest_edge": 16384 * token_pixels}
    return transformers.Qwen2VLImageProcessor(size=size, patch_size=patch_size)


def small_config(
    config_class: Any,
    tokenizer: Any,
    rope: dict[str, Any],
    text: dict[str, Any],
    vision: dict[str, Any],
) -> Any:
    token = tokenizer.convert_tokens_to_ids
    text = {
        **SMALL_TEXT,
        "vocab_size": len(tokenizer),
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, **rope},
        **text,
    }
    return config_class(
        text_config=text,
        vision_config={**_SMALL_VISION, "out_hidden_size": text["hidden_size"], **vision},
        image_token_id=token("<|image_pad|>"),
        video_token_id=token("<|video_pad|>"),
        vision_start_token_id=token("<|vision_start|>"),
        vision_end_token_id=token("<|vision_end|>"),
        tie_word_embeddings=False,
    )


def save_checkpoint(
    folder: Path, model_class: Any, config: Any, processor: Any, weights: bool
) -> Path:
    processor.save_pretrained(folder)
    if weights:
        with same_weights_each_time():
            model = model_class(config)
            for name, parameter in model.named_parameters():
                # As initialised, a recurrent state fades at once, and a wrong one would not show.
                if name.endswith("A_log"):
                    parameter.fill_(-6.0)
        model.save_pretrained(folder)
    else:
        config.architectures = [model_class.__name__]
        config.save_pretrained(folder)
    return folder
