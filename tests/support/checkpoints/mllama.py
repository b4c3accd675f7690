"""A random checkpoint of LLaVA-CoT's architecture, Mllama."""

from pathlib import Path
from typing import Any

import transformers
from tokenizers import Tokenizer, decoders, models
from tokenizers.pre_tokenizers import ByteLevel

from lookaway.bench.random_weights.parts import BYTE_VOCABULARY, SMALL_TEXT, same_weights_each_time

IMAGE = "<|image|>"
"""An image's place in a prompt."""

_CONTROL_TOKENS = [
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|finetune_right_pad_id|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
    "<|python_tag|>",
    IMAGE,
]
_CHAT_TEMPLATE = (
    "<|begin_of_text|>{% for message in messages %}"
    "<|start_header_id|>{{ message.role }}<|end_header_id|>\n\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% else %}" + IMAGE + "{% endif %}"
    "{% endfor %}{% endif %}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>{{ '\\n\\n' }}"
    "{% endif %}"
)

# Every image takes four tiles of 4 x 4 patches and a class token: 68 tokens.
_TILE_PIXELS = 56
_VISION = {
    "image_size": _TILE_PIXELS,
    "num_hidden_layers": 3,
    "num_global_layers": 1,
    "intermediate_layers_indices": [1],
    "hidden_size": 128,
    "intermediate_size": 128,
    "vision_output_dim": 256,
    "attention_heads": 2,
    "initializer_range": 0.1,
}


def save_mllama(folder: Path) -> Path:
    """As in the real one, the image token lies just past the output vocabulary."""
    tokenizer = _byte_tokenizer()
    image_token = tokenizer.convert_tokens_to_ids(IMAGE)
    text = {
        **SMALL_TEXT,
        "num_hidden_layers": 4,
        "cross_attention_layers": [1, 3],
        "vocab_size": image_token,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    config = transformers.MllamaConfig(
        text_config=text, vision_config=dict(_VISION), image_token_index=image_token
    )
    tiler = transformers.MllamaImageProcessor(size={"height": _TILE_PIXELS, "width": _TILE_PIXELS})
    transformers.MllamaProcessor(tiler, tokenizer, _CHAT_TEMPLATE).save_pretrained(folder)
    with same_weights_each_time():
        model = transformers.MllamaForConditionalGeneration(config)
        for name, parameter in model.named_parameters():
            if name.endswith("gate"):  # They start at zero, which shuts the image out.
                parameter.uniform_(0.5, 1.0)
    model.save_pretrained(folder)
    return folder


def _byte_tokenizer() -> Any:
    tokenizer = Tokenizer(models.BPE(BYTE_VOCABULARY, merges=[]))
    tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(_CONTROL_TOKENS)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|begin_of_text|>",
        eos_token="<|eot_id|>",
        pad_token="<|finetune_right_pad_id|>",
    )
