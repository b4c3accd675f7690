"""SmolVLM as a native SGLang model.

Through SGLang's Transformers fallback it would run without the radix cache and chunked prefill.
"""

import os

_ARCHITECTURE = "Idefics3ForConditionalGeneration"


def add_model() -> None:
    # With an external package named, SGLang imports its own models only when it needs them,
    # which saves seconds in every process. A user's own package keeps the variable.
    os.environ.setdefault("SGLANG_EXTERNAL_MODEL_PACKAGE", __name__)

    from sglang.srt.models.registry import ModelRegistry

    from radix_ext.models.smolvlm.model import Idefics3ForConditionalGeneration

    ModelRegistry.models.setdefault(_ARCHITECTURE, Idefics3ForConditionalGeneration)


def add_architecture() -> None:
    from sglang.srt.configs.model_config import multimodal_model_archs

    multimodal_model_archs.append(_ARCHITECTURE)


def add_processor() -> None:
    from sglang.srt.managers.multimodal_processor import PROCESSOR_MAPPING

    from radix_ext.models.smolvlm.model import Idefics3ForConditionalGeneration
    from radix_ext.models.smolvlm.processor import SmolVLMProcessor

    PROCESSOR_MAPPING[Idefics3ForConditionalGeneration] = SmolVLMProcessor
