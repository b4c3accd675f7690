"""Attention of many queries at once, for prefill and for vision towers.

torch's own multiplies bf16 no faster than fp32, and behind a cached prefix it also computes the
half that the causal mask hides.
"""

import functools
import math
from typing import Any

import numba
import numpy as np
import torch
from torch.nn.functional import pad

from radix_ext.cpu import prefill_tiles
from radix_ext.cpu.prefill_tiles import (
    HAS_PAIRS,
    KEYS,
    QUERIES,
    ROWS,
    accumulate_block,
    score_block,
    weigh_block,
)
from radix_ext.cpu.simd import LOWEST, checksum, join_torch_threads


def attend(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    scaling: float | None = None,
    causal: bool = False,
) -> torch.Tensor:
    """All are [tokens, heads, dim]. If `causal`, the queries are those of the last tokens."""
    length, kv_heads, dim = keys.shape
    pairs = HAS_PAIRS and query.dtype == torch.bfloat16
    width = dim + -dim % ROWS

    def padded(tensor: torch.Tensor, tokens: int) -> torch.Tensor:
        tensor = tensor if pairs else tensor.float()
        spare = (0, width - dim, 0, 0, 0, -len(tensor) % tokens)
        return pad(tensor, spare) if any(spare) else tensor

    def words(tensor: torch.Tensor) -> np.ndarray:
        return tensor.contiguous().view(torch.float32).numpy()

    key_blocks, value_blocks = (
        padded(tensor, KEYS).view(-1, KEYS, kv_heads, width) for tensor in (keys, values)
    )
    output = torch.empty(*query.shape[:2], width, dtype=torch.float32)
    _compile(int(pairs))(
        output.numpy(),
        words(padded(query, 1)),
        words(key_blocks.permute(2, 0, 1, 3)),
        words(value_blocks.permute(2, 0, 3, 1)),
        length,
        length - len(query) if causal else length,
        np.float32((scaling or dim**-0.5) * math.log2(math.e)),
        join_torch_threads(),
    )
    return output[..., :dim].to(query.dtype)


@functools.cache
def _compile(pairs: int) -> Any:
    version = checksum(prefill_tiles)

    @numba.njit(parallel=True, cache=True, nogil=True, error_model="numpy")
    def kernel(  # type: ignore[no-untyped-def]
        output, query, keys, values, length, cached, log2_scaling, workers
    ):
        """Query i sees the keys up to `cached + i`."""
        _ = version
        tokens, heads, dim = output.shape
        words, group, tiles = query.shape[2], heads // len(keys), -(-tokens // QUERIES)

        for worker in numba.prange(workers):
            queries = np.empty((words, QUERIES), np.float32)
            scores = np.empty((KEYS, QUERIES), np.float32)
            sums = np.empty((dim, QUERIES), np.float32)
            tops = np.empty(QUERIES, np.float32)
            totals = np.empty(QUERIES, np.float32)
            fades = np.empty(QUERIES, np.float32)
            # Dealt in turn, because under a causal mask later tiles take longer.
            for task in range(np.int64(worker), heads * tiles, workers):
                head, first = task // tiles, task % tiles * QUERIES
                count = min(QUERIES, tokens - first)
                for q in range(QUERIES):
                    tops[q], totals[q] = LOWEST, 0
                    token = min(first + q, tokens - 1)
                    for w in range(words):
                        queries[w, q] = query[token, head, w]
                for d in range(dim):
                    for q in range(QUERIES):
                        sums[d, q] = 0

                for start in range(0, min(cached + first + count, length), KEYS):
                    score_block(scores, keys[head // group, start // KEYS], queries, words, pairs)
                    for key in range(max(min(cached + first + 1, length), start), start + KEYS):
                        blind = QUERIES if key >= length else min(key - cached - first, QUERIES)
                        for q in range(blind):
                            scores[key - start, q] = LOWEST
                    weigh_block(scores, tops, totals, fades, log2_scaling, pairs)
                    block = values[head // group, start // KEYS]
                    accumulate_block(sums, block, scores, fades, dim, pairs)

                for q in range(count):
                    share = np.float32(1) / totals[q]
                    for d in range(dim):
                        output[first + q, head, d] = sums[d, q] * share

    return kernel
