"""For each family: its checkpoint, its reference, and how a prompt is written."""

from collections.abc import Callable
from dataclasses import dataclass

from lookaway.models import CPU_MODEL, Model
from radix_ext.testing import kimi_vl, mllama, qwen
from radix_ext.testing.loading import load, remember_images
from radix_ext.testing.reference import MaskedReference
from tests.support.scripted import save_scripted


def load_and_remember_images(folder):
    processor, model = load(folder)
    remember_images(model)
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
