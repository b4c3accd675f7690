"""RMS norm and rotary embedding in one pass each. In torch they take ten operations and more."""

import functools
from typing import Any

import numba
import numpy as np
import torch
from numba import types
from numba.extending import overload
from sglang.srt.layers.layernorm import RMSNorm
from sglang.srt.layers.rotary_embedding.base import RotaryEmbedding
from sglang.srt.layers.rotary_embedding.mrope import apply_interleaved_rope

from radix_ext.cpu.simd import as_array

_DTYPES = (torch.float32, torch.bfloat16)
_jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def rms_norm(
    norm: RMSNorm,
    x: torch.Tensor,
    residual: torch.Tensor | None = None,
    post_residual_addition: torch.Tensor | None = None,
    quant_linear: None = None,
) -> Any:
    if (
        post_residual_addition is not None
        or x.dtype not in _DTYPES
        or norm.weight.dtype != x.dtype
        or norm.override_orig_dtype
        or norm.fp32_residual
        or norm.variance_size_override
        or norm.cast_x_before_out_mul
    ):
        return norm.forward_native(x, residual, post_residual_addition)
    x = x.contiguous() if residual is None else (x + residual).contiguous()
    output = torch.empty_like(x)
    rows = (as_array(tensor).reshape(-1, norm.hidden_size) for tensor in (output, x))
    _normalise(*rows, as_array(norm.weight.data), norm.variance_epsilon)
    return output if residual is None else (output, x)


def rotate(
    rope: RotaryEmbedding,
    positions: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    *args: Any,
    **kwargs: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """In place where it can be, as SGLang's GPU kernel is."""
    table = rope.cos_sin_cache
    more = any(value is not None for value in (*args, *kwargs.values()))
    if more or not rope.is_neox_style or query.dtype not in _DTYPES or table.dtype not in _DTYPES:
        return rope.forward_native(positions, query, key, *args, **kwargs)
    query, key = query.contiguous(), key.contiguous()
    places = np.ascontiguousarray(positions.numpy(), np.int64).reshape(-1, len(query))
    heads = (as_array(tensor).reshape(len(query), -1, rope.head_size) for tensor in (query, key))
    _rotate(*heads, as_array(table), places, _axes(rope, len(places)))
    return query, key


@functools.cache
def _axes(rope: RotaryEmbedding, count: int) -> np.ndarray:
    """For each frequency, the row of the positions that it follows: time, height or width."""
    half = rope.rotary_dim // 2
    if count == 1:
        return np.zeros(half, np.int64)
    if rope.mrope_interleaved:
        rows = torch.arange(count)[:, None].expand(count, half)
        return apply_interleaved_rope(rows, rope.mrope_section).contiguous().numpy()
    return np.repeat(np.arange(count), rope.mrope_section)


def _widen(stored: Any) -> Any:
    """The fp32 value of an array's item. Only in compiled code."""


def _narrow(value: Any, like: np.ndarray) -> Any:
    """An fp32 value as an item of `like`. Only in compiled code."""


@overload(_widen)
def _compile_widen(stored):  # type: ignore[no-untyped-def]
    if stored == types.uint16:
        return lambda stored: np.uint32(np.uint32(stored) << 16).view(np.float32)
    return lambda stored: stored


@overload(_narrow)
def _compile_narrow(value, like):  # type: ignore[no-untyped-def]
    def to_nearest_even(value, like):  # type: ignore[no-untyped-def]
        bits = np.float32(value).view(np.uint32)
        return np.uint16((bits + 0x7FFF + (bits >> 16 & 1)) >> 16)

    return to_nearest_even if like.dtype == types.uint16 else lambda value, like: value


@_jit
def _normalise(output: np.ndarray, x: np.ndarray, weight: np.ndarray, epsilon: float) -> None:
    rows, width = x.shape
    for row in range(rows):
        squares = np.float32(0)
        for i in range(width):
            squares += _widen(x[row, i]) * _widen(x[row, i])
        factor = np.float32(1 / np.sqrt(squares / width + epsilon))
        for i in range(width):
            output[row, i] = _narrow(_widen(x[row, i]) * factor * _widen(weight[i]), output)


@_jit
def _rotate(
    query: np.ndarray, key: np.ndarray, table: np.ndarray, positions: np.ndarray, axes: np.ndarray
) -> None:
    half = len(axes)
    cos, sin = np.empty(half, np.float32), np.empty(half, np.float32)
    for token in range(len(query)):
        for i in range(half):
            position = positions[axes[i], token]
            if not 0 <= position < len(table):
                raise IndexError("a position lies outside the rotary table")
            cos[i], sin[i] = _widen(table[position, i]), _widen(table[position, half + i])
        for heads in (query, key):
            for head in range(heads.shape[1]):
                first, second = heads[token, head, :half], heads[token, head, half:]
                for i in range(half):
                    x, y = _widen(first[i]), _widen(second[i])
                    first[i] = _narrow(x * cos[i] - y * sin[i], heads)
                    second[i] = _narrow(y * cos[i] + x * sin[i], heads)
