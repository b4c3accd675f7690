"""SmolVLM as a native SGLang model.

Through SGLang's Transformers fallback it would run without the radix cache and chunked prefill.
"""

import os


def register_smolvlm() -> None:
    # With an external package named, SGLang imports its own models only when it needs them,
    # which saves seconds in every process. A user's own package keeps the variable.
    os.environ.setdefault("SGLANG_EXTERNAL_MODEL_PACKAGE", __name__)

    from sglang.srt.configs.model_config import multimodal_model_archs
    from sglang.srt.managers.multimodal_processor import PROCESSOR_MAPPING
    from sglang.srt.models.registry import ModelRegistry

    from radix_ext.smolvlm.model import Idefics3ForConditionalGeneration as Model
    from radix_ext.smolvlm.processor import SmolVLMProcessor

    multimodal_model_archs.append(Model.__name__)
    ModelRegistry.models.setdefault(Model.__name__, Model)
    PROCESSOR_MAPPING[Model] = SmolVLMProcessor
