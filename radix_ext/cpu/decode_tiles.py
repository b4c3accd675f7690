"""The inner loops of decode attention. Lanes run along a head."""

import functools

from llvmlite import ir
from numba import types
from numba.core import cgutils

from radix_ext.cpu.simd import (
    F32,
    FLOATS,
    I64,
    LANES,
    Row,
    call,
    emitter,
    exp2,
    fma,
    lane_sum,
    lane_sums,
    splat,
)

TILE = 4
"""Tokens handled together, so that they share each load of a query or an output."""
BLOCK = 32
"""Tokens between two rescalings of the running softmax."""


def _tile_rows(b: ir.IRBuilder, cache: Row, offsets: Row, first: ir.Value) -> list[Row]:
    return [cache + b.load((offsets + first + t).pointer) for t in range(TILE)]


@emitter(types.none)
def score_tile(
    b: ir.IRBuilder,
    scores: Row,
    query: Row,
    keys: Row,
    values: Row,
    offsets: Row,
    first: ir.Value,
    kv_heads: int,
    group: int,
    dim: int,
) -> None:
    """scores[head, first + t] = query[head] . key t, while the same tokens' values are fetched."""
    key_rows, value_rows = (_tile_rows(b, cache, offsets, first) for cache in (keys, values))
    with cgutils.for_range(b, I64(kv_heads)) as loop:
        head = b.mul(loop.index, I64(dim))
        queries = query + b.mul(head, I64(group))
        sums = [[FLOATS(0.0)] * TILE for _ in range(group)]
        for d in range(0, dim, LANES):
            tile = [(row + head + d).load() for row in key_rows]
            for row in value_rows:
                (row + head).prefetch(d)
            for g in range(group):
                q = (queries + (g * dim + d)).load()
                sums[g] = [fma(b, q, key, total) for key, total in zip(tile, sums[g], strict=True)]
        first_score = scores + b.mul(loop.index, I64(group * BLOCK)) + first
        for g in range(group):
            (first_score + g * BLOCK).store(lane_sums(b, sums[g]))


@emitter(types.none)
def accumulate_tile(
    b: ir.IRBuilder,
    output: Row,
    weights: Row,
    keys: Row,
    values: Row,
    offsets: Row,
    first: ir.Value,
    kv_heads: int,
    group: int,
    dim: int,
) -> None:
    """output[head] += weights[head, first + t] * value t, while the next block's keys arrive."""
    value_rows = _tile_rows(b, values, offsets, first)
    next_key_rows = _tile_rows(b, keys, offsets + BLOCK, first)
    with cgutils.for_range(b, I64(kv_heads)) as loop:
        head = b.mul(loop.index, I64(dim))
        outputs = output + b.mul(head, I64(group))
        first_weight = weights + b.mul(loop.index, I64(group * BLOCK)) + first
        factors = [
            [(first_weight + (g * BLOCK + t)).broadcast() for t in range(TILE)]
            for g in range(group)
        ]
        for d in range(0, dim, LANES):
            tile = [(row + head + d).load() for row in value_rows]
            for row in next_key_rows:
                (row + head).prefetch(d)
            for g in range(group):
                place = outputs + (g * dim + d)
                total = place.load()
                for factor, value in zip(factors[g], tile, strict=True):
                    total = fma(b, factor, value, total)
                place.store(total)


def _block_rows(b: ir.IRBuilder, scores: Row, head: ir.Value) -> list[Row]:
    return [scores + b.mul(head, I64(BLOCK)) + t for t in range(0, BLOCK, LANES)]


@emitter(types.float32)
def block_max(b: ir.IRBuilder, scores: Row, head: ir.Value) -> ir.Value:
    vectors = [row.load() for row in _block_rows(b, scores, head)]
    top = functools.reduce(lambda x, y: call(b, "maxnum.v16f32", FLOATS, x, y), vectors)
    return call(b, "vector.reduce.fmax.v16f32", F32, top)


@emitter(types.float32)
def exponentiate(b: ir.IRBuilder, scores: Row, head: ir.Value, top: ir.Value) -> ir.Value:
    """scores[head] = 2**(scores[head] - top). Returns their sum."""
    total = FLOATS(0.0)
    for row in _block_rows(b, scores, head):
        weights = exp2(b, b.fsub(row.load(), splat(b, top)))
        row.store(weights)
        total = b.fadd(total, weights)
    return lane_sum(b, total)


@emitter(types.none)
def scale(
    b: ir.IRBuilder,
    target: Row,
    target_row: ir.Value,
    source: Row,
    source_row: ir.Value,
    factor: ir.Value,
    dim: int,
) -> None:
    """One head of target = one head of source * factor, converting between their types."""
    target += b.mul(target_row, I64(dim))
    source += b.mul(source_row, I64(dim))
    for d in range(0, dim, LANES):
        (target + d).store(b.fmul((source + d).load(), splat(b, factor)))
