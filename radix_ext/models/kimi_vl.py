"""A correction to SGLang's Kimi-VL."""

from typing import Any

from torch import nn


def use_exact_gelu(model: nn.Module, *args: Any, **kwargs: Any) -> None:
    """The projector was trained with GELU, for which SGLang substitutes QuickGELU."""
    if type(model).__name__ == "KimiVLForConditionalGeneration":
        model.get_submodule("multi_modal_projector").act = nn.GELU()
