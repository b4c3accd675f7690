"""Decode attention that reads the paged KV pool in place."""

import functools
import math
from typing import Any

import numba
import numpy as np
import torch

from radix_ext.cpu import decode_tiles
from radix_ext.cpu.decode_tiles import (
    BLOCK,
    TILE,
    accumulate_tile,
    block_max,
    exponentiate,
    scale,
    score_tile,
)
from radix_ext.cpu.simd import LANES, LOWEST, STORAGE, as_array, checksum, join_torch_threads


def supports(dtype: torch.dtype, head_dim: int) -> bool:
    return dtype in STORAGE and head_dim % LANES == 0


class DecodeAttention:
    """Attention of one new token for each request, over one layer's keys and values."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, heads: int, scaling: float):
        """`keys` and `values` are the pool's contiguous [slots, KV heads, dim] buffers."""
        _, kv_heads, dim = keys.shape
        self._kernel = _compile(kv_heads, heads // kv_heads, dim)
        self._keys, self._values = as_array(keys), as_array(values)
        self._log2_scaling = np.float32(scaling * math.log2(math.e))
        self._workers = join_torch_threads()

    def __call__(
        self, query: torch.Tensor, req_to_token: np.ndarray, rows: np.ndarray, lengths: np.ndarray
    ) -> torch.Tensor:
        """Request i has `query[i]` and reads the slots `req_to_token[rows[i], :lengths[i]]`."""
        query = query.contiguous()
        output = torch.empty_like(query)
        self._kernel(
            as_array(output),
            as_array(query),
            self._keys,
            self._values,
            req_to_token,
            rows,
            lengths,
            self._log2_scaling,
            self._workers,
        )
        return output


@functools.cache
def _compile(kv_heads: int, group: int, dim: int) -> Any:
    """A kernel for one shape, which numba keeps on disk."""
    heads = kv_heads * group
    version = checksum(decode_tiles)

    @numba.njit(parallel=True, cache=True, nogil=True, error_model="numpy")
    def kernel(  # type: ignore[no-untyped-def]
        output, query, keys, values, req_to_token, rows, lengths, log2_scaling, workers
    ):
        _ = version

        # Each worker takes an equal run of the batch's tokens, wherever its requests end. What
        # worker w finds for request r is part r + w: a softmax's top, total and weighted values.
        requests = len(lengths)
        ends = np.empty(requests + 1, np.int64)
        ends[0] = 0
        for r in range(requests):
            ends[r + 1] = ends[r] + lengths[r]
        share = -(-ends[requests] // workers)
        tops = np.empty((requests + workers, heads), np.float32)
        totals = np.empty((requests + workers, heads), np.float32)
        sums = np.empty((requests + workers, heads, dim), np.float32)

        for worker in numba.prange(workers):
            w = np.int64(worker)
            scaled_query = np.empty((heads, dim), np.float32)
            scores = np.empty((heads, BLOCK), np.float32)
            offsets = np.empty(2 * BLOCK, np.int64)
            for r in range(requests):
                start = max(w * share - ends[r], 0)
                stop = min((w + 1) * share - ends[r], lengths[r])
                if start >= stop:
                    continue
                slots = req_to_token[rows[r]]
                top, total, acc = tops[r + w], totals[r + w], sums[r + w]
                for h in range(heads):
                    scale(scaled_query, h, query, r * heads + h, log2_scaling, dim)
                    top[h], total[h] = LOWEST, 0
                    for d in range(dim):
                        acc[h, d] = 0

                for block in range(start, stop, BLOCK):
                    count = min(BLOCK, stop - block)
                    # Past the end the last token repeats, with no weight.
                    for t in range(2 * BLOCK):
                        offsets[t] = slots[min(block + t, stop - 1)] * (kv_heads * dim)
                    for t in range(0, count, TILE):
                        score_tile(
                            scores, scaled_query, keys, values, offsets, t, kv_heads, group, dim
                        )
                    for h in range(heads):
                        for t in range(count, BLOCK):
                            scores[h, t] = LOWEST
                        new_top = block_max(scores, h)
                        if new_top > top[h]:
                            fade = np.exp2(top[h] - new_top)
                            scale(acc, h, acc, h, fade, dim)
                            top[h], total[h] = new_top, total[h] * fade
                        total[h] += exponentiate(scores, h, top[h])
                    for t in range(0, count, TILE):
                        accumulate_tile(acc, scores, keys, values, offsets, t, kv_heads, group, dim)

                if start == 0 and stop == lengths[r]:
                    for h in range(heads):
                        scale(output, r * heads + h, acc, h, np.float32(1) / total[h], dim)

        for r in range(requests):
            first, last = r + ends[r] // share, r + (ends[r + 1] - 1) // share
            if first == last:
                continue
            for h in range(heads):
                for part in range(first + 1, last + 1):
                    new_top = max(tops[first, h], tops[part, h])
                    old, new = np.exp2(tops[first, h] - new_top), np.exp2(tops[part, h] - new_top)
                    tops[first, h] = new_top
                    totals[first, h] = totals[first, h] * old + totals[part, h] * new
                    for d in range(dim):
                        sums[first, h, d] = sums[first, h, d] * old + sums[part, h, d] * new
                factor = np.float32(1) / totals[first, h]
                scale(output, r * heads + h, sums, first * heads + h, factor, dim)

    return kernel
