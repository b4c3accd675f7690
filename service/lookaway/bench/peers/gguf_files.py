"""SmolVLM in llama.cpp's format."""

import json
from pathlib import Path

import gguf
import torch
from safetensors.torch import load_file
from transformers import AutoConfig

from radix_ext.policy.profiles import Profile

_VISION = ("model.vision_model.", "model.connector.")


def export(checkpoint: Path, profile: Profile, folder: Path, dtype: str) -> tuple[Path, Path]:
    """The language model's file, and the vision tower's. Matrices are stored as `dtype`."""
    config = AutoConfig.from_pretrained(checkpoint)
    text, vision = config.text_config, config.vision_config
    weights = load_file(checkpoint / "model.safetensors")
    paths = folder / "model.gguf", folder / "mmproj.gguf"

    model = gguf.GGUFWriter(paths[0], "llama")
    model.add_block_count(text.num_hidden_layers)
    model.add_context_length(text.max_position_embeddings)
    model.add_embedding_length(text.hidden_size)
    model.add_feed_forward_length(text.intermediate_size)
    model.add_head_count(text.num_attention_heads)
    model.add_head_count_kv(text.num_key_value_heads)
    model.add_layer_norm_rms_eps(text.rms_norm_eps)
    model.add_rope_freq_base(text.rope_parameters["rope_theta"])
    _add_tokenizer(model, checkpoint)
    language = {
        name.replace("text_model.", ""): weight
        for name, weight in weights.items()
        if not name.startswith(_VISION)
    }
    for name, weight in language.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbours, where `transformers` rotates the halves of a head.
            halves = weight.unflatten(0, (-1, 2, text.head_dim // 2))
            language[name] = halves.transpose(1, 2).flatten(0, 2)
    _write(
        model, language, gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, text.num_hidden_layers), dtype
    )

    tower = gguf.GGUFWriter(paths[1], "clip")
    tower.add_clip_has_vision_encoder(True)
    tower.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    tower.add_vision_block_count(vision.num_hidden_layers)
    tower.add_vision_embedding_length(vision.hidden_size)
    tower.add_vision_feed_forward_length(vision.intermediate_size)
    tower.add_vision_head_count(vision.num_attention_heads)
    tower.add_vision_attention_layernorm_eps(vision.layer_norm_eps)
    tower.add_vision_use_gelu(True)
    tower.add_vision_projection_dim(text.hidden_size)
    tower.add_vision_projector_scale_factor(config.scale_factor)
    tower.add_vision_patch_size(vision.patch_size)
    tower.add_vision_image_size(vision.image_size)
    tower.add_vision_preproc_image_size(profile.processor_options["size"]["longest_edge"])
    preprocessor = json.loads((checkpoint / "preprocessor_config.json").read_bytes())
    tower.add_vision_image_mean(preprocessor["image_mean"])
    tower.add_vision_image_std(preprocessor["image_std"])
    seeing = {name: weight for name, weight in weights.items() if name.startswith(_VISION)}
    _write(
        tower, seeing, gguf.TensorNameMap(gguf.MODEL_ARCH.MMPROJ, vision.num_hidden_layers), dtype
    )
    return paths


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = json.loads((checkpoint / "tokenizer.json").read_bytes())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if token in added else kinds.NORMAL for token in tokens])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _write(
    writer: gguf.GGUFWriter, weights: dict[str, torch.Tensor], names: gguf.TensorNameMap, dtype: str
) -> None:
    for name, weight in weights.items():
        is_matrix = weight.ndim == 2 and "position_embedding" not in name
        kind = gguf.GGMLQuantizationType[dtype.upper() if is_matrix else "F32"]
        own_name = names.get_name(name, (".weight", ".bias"))
        assert own_name, name
        writer.add_tensor(own_name, gguf.quantize(weight.float().numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
