"""A small weight times one row, as when one request decodes.

oneDNN takes about half as long again over such a product.
"""

import functools
import sys
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from radix_ext.cpu.simd import (
    FLOATS,
    I64,
    LANES,
    Row,
    as_array,
    checksum,
    emitter,
    fma,
    join_torch_threads,
    lane_sums,
)

_TILE = 4
"""Rows of the weight that share each load of the input."""
_STEP = 2 * LANES
"""A whole cache line of bf16."""


def can_multiply(weight: torch.Tensor) -> bool:
    return len(weight) % _TILE == 0 and weight.shape[1] % _STEP == 0


class OneRow:
    def __init__(self, weight: torch.Tensor):
        self._weight = as_array(weight.detach().contiguous())
        self._kernel = _compile()
        join_torch_threads()

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        output = x.new_empty(1, len(self._weight))
        self._kernel(as_array(output), as_array(x.contiguous()), self._weight)
        return output


@emitter(types.none)
def _multiply_tile(
    b: ir.IRBuilder, output: Row, x: Row, weight: Row, first: ir.Value, depth: ir.Value
) -> None:
    """output[first + t] = weight[first + t] . x, while the tile after the next is fetched."""
    rows = [weight + b.mul(b.add(first, I64(t)), depth) for t in range(_TILE)]
    sums = [cgutils.alloca_once_value(b, FLOATS(0.0)) for _ in rows]
    ahead = b.mul(depth, I64(2 * _TILE))
    with cgutils.for_range_slice(b, I64(0), depth, I64(_STEP)) as (start, _):
        for offset in range(0, _STEP, LANES):
            vector = (x + start + offset).load()
            for row, total in zip(rows, sums, strict=True):
                (row + start + ahead).prefetch(offset)
                b.store(fma(b, vector, (row + start + offset).load(), b.load(total)), total)
    (output + first).store(lane_sums(b, [b.load(total) for total in sums]))


@functools.cache
def _compile() -> Any:
    version = checksum(sys.modules[__name__])

    @numba.njit(parallel=True, cache=True, nogil=True)
    def kernel(output, x, weight):  # type: ignore[no-untyped-def]
        _ = version
        for tile in numba.prange(len(weight) // _TILE):
            _multiply_tile(output, x, weight, np.int64(tile) * _TILE, weight.shape[1])

    return kernel
