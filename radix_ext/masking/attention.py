"""Runs a `transformers` decoder with another attention function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from transformers import AttentionInterface


@contextmanager
def attending_with(model: Any, attend: Callable[..., Any]) -> Iterator[None]:
    """`attend` takes the arguments of `sdpa_attention_forward`. The vision tower keeps its own."""
    AttentionInterface.register("probed", attend)
    config = model.get_decoder().config
    usual, config._attn_implementation = config._attn_implementation, "probed"
    try:
        yield
    finally:
        config._attn_implementation = usual
