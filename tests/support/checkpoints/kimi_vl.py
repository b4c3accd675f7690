"""A random Kimi-VL checkpoint, and the same weights as a `transformers` model.

`transformers` lacks Kimi-VL. On still images its Kimi K2.5 is the same network, and the two
checkpoint formats differ only in the names of the projector's weights and of a few settings.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from lookaway.bench.random_weights.parts import byte_tokenizer, same_weights_each_time
from tests.support.checkpoints import kimi_vl_processor

_CONTROL_TOKENS = [
    "<|im_end|>",
    "<|im_user|>",
    "<|im_assistant|>",
    "<|im_system|>",
    "<|im_middle|>",
    "<|media_start|>",
    "<|media_content|>",
    "<|media_end|>",
    "<|media_pad|>",
]
IMAGE = "<|media_start|>image<|media_content|><|media_pad|><|media_end|>"
"""An image's place in a prompt."""

_CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_{{ message.role }}|>{{ message.role }}<|im_middle|>"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}{% elif 'image' in part.type %}"
    + IMAGE
    + "{% endif %}{% endfor %}{% endif %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_assistant|>assistant<|im_middle|>{% endif %}"
)

_TEXT = {
    "num_hidden_layers": 3,
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 16384,
    "rope_theta": 800000.0,
    # The real widths, which are the only ones that some GPU kernels take.
    "q_lora_rank": None,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    # Every token takes every expert: in half precision, rounding could change the choice.
    "first_k_dense_replace": 1,
    "moe_intermediate_size": 128,
    "n_routed_experts": 4,
    "n_shared_experts": 2,
    "num_experts_per_tok": 4,
    "n_group": 1,
    "topk_group": 1,
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.446,
}
_VISION = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_attention_heads": 2,
}
_WEIGHTS = "model.safetensors"
_K25_PROJECTOR = {
    "multi_modal_projector.pre_norm": "mm_projector.pre_norm",
    "multi_modal_projector.linear_1": "mm_projector.proj.0",
    "multi_modal_projector.linear_2": "mm_projector.proj.2",
}
# `transformers` reads the format correctly, but writes these names wrongly.
_MISWRITTEN = {
    "language_model.model.blocks": "language_model.model.layers",
    "self_wqkv": "self_attn.q_proj",
    "model.mm_projector": "mm_projector",
    "encoder.patch_embed": "patch_embed",
}


def save_kimi_vl(folder: Path) -> Path:
    """Like the real one, it needs `--trust-remote-code`."""
    tokenizer = byte_tokenizer(_CONTROL_TOKENS)
    _save_processor(folder, tokenizer)
    config = {
        "architectures": ["KimiVLForConditionalGeneration"],
        "model_type": "kimi_vl",
        "media_placeholder_token_id": tokenizer.convert_tokens_to_ids("<|media_pad|>"),
        "tie_word_embeddings": False,
        "text_config": {
            **_TEXT,
            "vocab_size": len(tokenizer),
            "bos_token_id": None,
            "eos_token_id": tokenizer.eos_token_id,
        },
        "vision_config": _VISION,
    }
    with same_weights_each_time():
        model = transformers.Kimi_K25ForConditionalGeneration(_k25_config(config))
        # Makes attention sharp, and leaves no bias at zero, the router's included.
        for weight in model.state_dict().values():
            weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)

    names = _MISWRITTEN | {k25: vl for vl, k25 in _K25_PROJECTOR.items()}
    save_file(_rename(load_file(folder / _WEIGHTS), names), folder / _WEIGHTS)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder


def load_kimi_vl(folder: Path) -> tuple[Any, Any]:
    """The processor and the fp32 model of a saved checkpoint. Runs none of its remote code."""
    config = _k25_config(json.loads((folder / "config.json").read_text()))
    tokenizer = transformers.Qwen2Tokenizer.from_pretrained(folder)
    processor = transformers.Kimi_K25Processor(
        transformers.Kimi_K25ImageProcessor.from_pretrained(folder),
        tokenizer,
        transformers.Kimi_K25VideoProcessor(),
        chat_template=tokenizer.chat_template,
    )
    weights = _rename(load_file(folder / _WEIGHTS), _K25_PROJECTOR)
    model = transformers.Kimi_K25ForConditionalGeneration.from_pretrained(
        None, config=config, state_dict=weights, dtype=torch.float32
    )
    return processor, model


def _save_processor(folder: Path, tokenizer: Any) -> None:
    tokenizer.chat_template = _CHAT_TEMPLATE
    tokenizer.save_pretrained(folder)
    code = Path(shutil.copy(kimi_vl_processor.__file__, folder))
    image_processor = transformers.Kimi_K25ImageProcessor(max_patches=4096)
    image_processor.auto_map = {"AutoProcessor": f"{code.stem}.KimiVLProcessor"}
    image_processor.save_pretrained(folder)


def _k25_config(config: dict[str, Any]) -> Any:
    return transformers.Kimi_K25Config(
        text_config=config["text_config"],
        vision_config=config["vision_config"],
        projection_hidden_size=config["vision_config"]["hidden_size"],
        image_token_id=config["media_placeholder_token_id"],
        tie_word_embeddings=False,
    )


def _rename(weights: dict[str, torch.Tensor], names: dict[str, str]) -> dict[str, torch.Tensor]:
    for old, new in names.items():
        weights = {name.replace(old, new): weight for name, weight in weights.items()}
    return weights
