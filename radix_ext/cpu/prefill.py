"""Attention of many queries at once, for prefill, checks and vision towers.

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
    GAP,
    HAS_PAIRS,
    KEYS,
    QUERIES,
    ROWS,
    accumulate_block,
    score_block,
    weigh_block,
)
from radix_ext.cpu.simd import LOWEST, as_array, checksum, join_torch_threads

_MOST_TILES = 256 // QUERIES
"""The queries for which a block of keys and values is gathered once. They stay in the L2 cache."""
_TASKS_A_WORKER = 3


def attend(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    scaling: float | None = None,
    causal: bool = False,
    slots: torch.Tensor | None = None,
) -> torch.Tensor:
    """All are [tokens, heads, dim]. If `causal`, the queries are those of the last tokens.

    With `slots`, only those rows of the keys and values count, in that order.
    """
    tokens, heads, dim = query.shape
    pairs = HAS_PAIRS and query.dtype == torch.bfloat16
    if slots is not None and not (pairs or keys.dtype == torch.float32):
        keys, values, slots = keys.index_select(0, slots), values.index_select(0, slots), None
    rows = np.arange(len(keys), dtype=np.int32) if slots is None else slots.int().numpy()

    def operand(tensor: torch.Tensor) -> torch.Tensor:
        return (tensor if pairs else tensor.float()).contiguous()

    spare = -dim % ROWS
    output = torch.empty(tokens, heads, dim + spare, dtype=torch.float32)
    workers, kv_heads = join_torch_threads(), keys.shape[1]
    tiles = math.ceil(tokens * heads / kv_heads / QUERIES)
    parts = max(math.ceil(tiles / _MOST_TILES), math.ceil(_TASKS_A_WORKER * workers / kv_heads))
    _compile(int(pairs))(
        output.numpy(),
        operand(pad(query, (0, spare)) if spare else query).view(torch.float32).numpy(),
        as_array(operand(keys)),
        as_array(operand(values)),
        rows,
        len(rows) - tokens if causal else len(rows),
        np.float32((scaling or dim**-0.5) * math.log2(math.e)),
        math.ceil(tiles / parts),
        workers,
    )
    return output[..., :dim].to(query.dtype)


@functools.cache
def _compile(pairs: int) -> Any:
    version = checksum(prefill_tiles)

    @numba.njit(parallel=True, cache=True, nogil=True, error_model="numpy")
    def kernel(  # type: ignore[no-untyped-def]
        output, query, keys, values, slots, cached, log2_scaling, tiles, workers
    ):
        """Token i sees the keys up to `cached + i`.

        A task takes so many `tiles` of one KV head's queries, which count through its heads first.
        """
        _ = version
        tokens, heads, width = output.shape
        length, kv_heads, words = len(slots), keys.shape[1], query.shape[2]
        group = heads // kv_heads
        rows = tokens * group
        parts = -(-rows // (tiles * QUERIES))

        for worker in numba.prange(workers):
            queries = np.empty((tiles, words, QUERIES), np.float32)
            sums = np.empty((tiles, width, QUERIES), np.float32)
            tops = np.empty((tiles, QUERIES), np.float32)
            totals = np.empty((tiles, QUERIES), np.float32)
            scores = np.empty((KEYS, QUERIES), np.float32)
            fades = np.empty(QUERIES, np.float32)
            key_block = np.zeros((KEYS, words), np.float32)
            value_block = np.zeros((KEYS >> pairs, width + GAP), np.float32)
            # Dealt in turn, because under a causal mask later parts take longer.
            for task in range(np.int64(worker), kv_heads * parts, workers):
                kv_head, first = task % kv_heads, task // kv_heads * tiles * QUERIES
                count = min(tiles * QUERIES, rows - first)
                used = -(-count // QUERIES)
                _start(queries, sums, tops, totals, query, kv_head * group, group, first, count)

                for start in range(0, min(cached + (first + count - 1) // group + 1, length), KEYS):
                    block = slots[start : start + KEYS]
                    _gather(key_block, value_block, keys, values, block, kv_head, pairs)
                    for tile in range(used):
                        row = first + tile * QUERIES
                        if start > cached + (row + QUERIES - 1) // group:
                            continue
                        score_block(scores, key_block, queries[tile], words, pairs)
                        seen_by_all = min(cached + row // group + 1, length)
                        for key in range(max(seen_by_all, start), start + KEYS):
                            blind = QUERIES if key >= length else (key - cached) * group - row
                            for q in range(min(blind, QUERIES)):
                                scores[key - start, q] = LOWEST
                        weigh_block(scores, tops[tile], totals[tile], fades, log2_scaling, pairs)
                        accumulate_block(sums[tile], value_block, scores, fades, width, pairs)

                for i in range(count):
                    token, head = divmod(first + i, group)
                    tile, q = divmod(i, QUERIES)
                    share = np.float32(1) / totals[tile, q]
                    for d in range(width):
                        output[token, kv_head * group + head, d] = sums[tile, d, q] * share

    return kernel


@numba.njit(nogil=True, error_model="numpy")
def _start(  # type: ignore[no-untyped-def]
    queries, sums, tops, totals, query, first_head, group, first, count
):
    """Lay a task's queries along the lanes. The last fills those that are left over."""
    sums[:], tops[:], totals[:] = 0, LOWEST, 0
    for i in range(-(-count // QUERIES) * QUERIES):
        token, head = divmod(first + min(i, count - 1), group)
        for word in range(query.shape[2]):
            queries[i // QUERIES, word, i % QUERIES] = query[token, first_head + head, word]


@numba.njit(nogil=True, error_model="numpy")
def _gather(  # type: ignore[no-untyped-def]
    key_block, value_block, keys, values, slots, head, pairs
):
    """With `pairs`, a word holds two dimensions of one key, or one dimension of two values."""
    key_rows, value_rows = key_block.view(keys.dtype), value_block.view(values.dtype)
    for i in range(len(slots)):
        key, value = keys[slots[i], head], values[slots[i], head]
        key_row, value_row = key_rows[i], value_rows[i >> pairs]
        for d in range(len(key)):
            key_row[d] = key[d]
        if pairs:
            for d in range(len(value)):
                value_row[2 * d + (i & 1)] = value[d]
        else:
            for d in range(len(value)):
                value_row[d] = value[d]
