"""For each family: its checkpoint, its reference, and how a prompt is written."""

from collections.abc import Callable
from dataclasses import dataclass

from transformers import AutoModelForImageTextToText, AutoProcessor

from lookaway.models import CPU_MODEL, Model
from radix_ext.testing import kimi_vl, mllama, qwen
from radix_ext.testing.reference import MaskedReference
from tests.support.scripted import save_scripted


def load(folder):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype="float32")
    return AutoProcessor.from_pretrained(folder), model


def load_and_remember_images(folder):
    """A real vision tower takes seconds a tile, and a test has the reference read it often."""
    processor, model = load(folder)
    encode, seen = model.model.get_image_features, {}

    def remembered(pixel_values, *args, **kwargs):
        if (key := pixel_values.numpy().tobytes()) not in seen:
            seen[key] = encode(pixel_values, *args, **kwargs)
        return seen[key]

    model.model.get_image_features = remembered
    return processor, model


@dataclass(frozen=True)
class Family:
    save: Callable
    image_text: str = qwen.IMAGE
    load: Callable = load
    reference_class: type = MaskedReference

    def reference(self, folder, profile):
        return self.reference_class(*self.load(folder), self.image_text, profile.processor_options)


FAMILIES = {
    "smolvlm": Family(
        lambda folder: Model.find(CPU_MODEL).fetch(), "<image>", load_and_remember_images
    ),
    "qwen2": Family(qwen.save_qwen2_vl),
    "qwen2.5": Family(qwen.save_qwen2_5_vl),
    "qwen3": Family(qwen.save_qwen3_vl),
    "qwen3-two-heads": Family(
        lambda folder: qwen.save_qwen3_vl(folder, {"num_key_value_heads": 2})
    ),
    "scripted": Family(save_scripted),
    "qwen3.5": Family(qwen.save_qwen3_5),
    "kimi": Family(kimi_vl.save_kimi_vl, kimi_vl.IMAGE, kimi_vl.load_kimi_vl),
    "mllama": Family(mllama.save_mllama, mllama.IMAGE, load, mllama.CrossAttentionReference),
}
