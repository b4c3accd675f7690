"""For each family: its checkpoint, its reference, and how a prompt is written."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from lookaway.bench.random_weights.qwen import IMAGE, save_qwen3_vl
from lookaway.models.model import CPU_MODEL, Model
from radix_ext.masking.checkpoints import load_checkpoint
from radix_ext.testing.reference import CrossAttentionReference, MaskedReference
from tests.support.checkpoints import kimi_vl, mllama, qwen
from tests.support.checkpoints.scripted import save_scripted

_TILES = {}


def load_and_remember_tiles(folder):
    """The real tower takes seconds a tile, and the tests show the same few."""
    processor, model = load_checkpoint(folder)
    encode = model.model.vision_model.forward

    def forward(pixel_values, **_):
        keys = [tile.numpy().tobytes() for tile in pixel_values]
        for key, tile in zip(keys, pixel_values, strict=True):
            if key not in _TILES:
                _TILES[key] = encode(tile[None]).last_hidden_state
        return BaseModelOutputWithPooling(torch.cat([_TILES[key] for key in keys]))

    model.model.vision_model.forward = forward
    return processor, model


@dataclass(frozen=True)
class Family:
    save: Callable
    image_text: str = IMAGE
    load: Callable = load_checkpoint
    reference_class: type = MaskedReference

    def reference(self, folder, profile):
        return self.reference_class(*self.load(folder), self.image_text, profile.processor_options)


FAMILIES = {
    "smolvlm": Family(
        lambda folder: Model.find(CPU_MODEL).fetch(), "<image>", load_and_remember_tiles
    ),
    "qwen2": Family(qwen.save_qwen2_vl),
    "qwen2.5": Family(qwen.save_qwen2_5_vl),
    # Most tests use this one, and spend much of their time in its tower.
    "qwen3": Family(lambda folder: save_qwen3_vl(folder, vision={"depth": 1})),
    "qwen3-two-heads": Family(lambda folder: save_qwen3_vl(folder, {"num_key_value_heads": 2})),
    "scripted": Family(save_scripted),
    "qwen3.5": Family(qwen.save_qwen3_5),
    "kimi": Family(kimi_vl.save_kimi_vl, kimi_vl.IMAGE, kimi_vl.load_kimi_vl),
    "mllama": Family(mllama.save_mllama, mllama.IMAGE, load_checkpoint, CrossAttentionReference),
}
