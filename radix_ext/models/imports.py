"""Has SGLang import one family's model and processor. It would import hundreds, in each process.

Any architecture that is not listed here takes SGLang's own way.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from sglang.srt.managers.multimodal_processor import PROCESSOR_MAPPING
from sglang.srt.runtime_context import process_model_config

_PROCESSORS = "sglang.srt.multimodal.processors"
_QWEN = "qwen_vl.QwenVLImageProcessor"
_FAMILIES = {
    "KimiVLForConditionalGeneration": ("kimi_vl", "kimi_vl.KimiVLImageProcessor"),
    "MllamaForConditionalGeneration": ("mllama", "mlama.MllamaImageProcessor"),
    "Qwen2VLForConditionalGeneration": ("qwen2_vl", _QWEN),
    "Qwen2_5_VLForConditionalGeneration": ("qwen2_5_vl", _QWEN),
    "Qwen3VLForConditionalGeneration": ("qwen3_vl", _QWEN),
    "Qwen3_5ForConditionalGeneration": ("qwen3_5", _QWEN),
}


def import_model(registry: Any, architecture: str) -> None:
    if architecture in _FAMILIES:
        registry.models.setdefault(architecture, _model_class(architecture))


def import_processor(import_all: Callable[..., None], package: str, **options: Any) -> None:
    architecture = process_model_config().hf_config.architectures[0]
    if package == _PROCESSORS and architecture in _FAMILIES:
        processor = resolve_name(f"{package}.{_FAMILIES[architecture][1]}")
        PROCESSOR_MAPPING[_model_class(architecture)] = processor
    elif package != _PROCESSORS or architecture not in (m.__name__ for m in PROCESSOR_MAPPING):
        import_all(package, **options)


def _model_class(architecture: str) -> Any:
    return getattr(import_module(f"sglang.srt.models.{_FAMILIES[architecture][0]}"), architecture)
