"""The inner loops of prefill attention. Lanes run along the queries, so no sum crosses them.

Operands are 32-bit words: an fp32 value or, with `pairs`, two bf16 values that are summed over.
"""

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from radix_ext.cpu.simd import (
    FLOATS,
    I64,
    INTS,
    LANES,
    Row,
    call,
    emitter,
    exp2,
    fma,
    round_to_bf16,
    splat,
)

_FEATURES = binding.get_host_cpu_features()
HAS_PAIRS = bool(_FEATURES.get("avx512bf16"))
# As many sums as stay in registers.
ROWS, QUERIES = (8, 2 * LANES) if _FEATURES.get("avx512f") else (4, LANES)
KEYS = 64
"""Keys between two rescalings of the running softmax."""
GAP = 16
"""Words after each row of values, so that a column does not crowd into a few cache sets."""

_COLUMNS = range(0, QUERIES, LANES)


def _multiply_add(
    b: ir.IRBuilder, x: ir.Value, y: ir.Value, total: ir.Value, pairs: int
) -> ir.Value:
    if not pairs:
        return fma(b, x, y, total)
    words = b.bitcast(x, INTS), b.bitcast(y, INTS)
    return call(b, "x86.avx512bf16.dpbf16ps.512", FLOATS, total, *words)


def _product(
    b: ir.IRBuilder,
    target: Row,
    left: Row,
    left_strides: tuple[ir.Value, ir.Value],
    right: Row,
    depth: ir.Value,
    fades: Row | None,
    pairs: int,
) -> None:
    """target[ROWS, QUERIES] = target * fades + left[ROWS, depth] @ right[depth, QUERIES]."""
    sums = {}
    for row in range(ROWS):
        for column in _COLUMNS:
            start = FLOATS(0.0)
            if fades:
                start = b.fmul((target + (row * QUERIES + column)).load(), (fades + column).load())
            sums[row, column] = cgutils.alloca_once_value(b, start)
    with cgutils.for_range(b, depth) as loop:
        line = right + b.mul(loop.index, I64(QUERIES))
        vectors = {column: (line + column).load() for column in _COLUMNS}
        first = left + b.mul(left_strides[1], loop.index)
        for row in range(ROWS):
            word = (first + b.mul(left_strides[0], I64(row))).broadcast()
            for column, vector in vectors.items():
                total = sums[row, column]
                b.store(_multiply_add(b, vector, word, b.load(total), pairs), total)
    for (row, column), total in sums.items():
        (target + (row * QUERIES + column)).store(b.load(total))


@emitter(types.none)
def score_block(
    b: ir.IRBuilder, scores: Row, keys: Row, queries: Row, words: ir.Value, pairs: int
) -> None:
    """scores[KEYS, QUERIES] = keys[KEYS, words] @ queries[words, QUERIES]."""
    with cgutils.for_range_slice(b, I64(0), I64(KEYS), I64(ROWS)) as (key, _):
        target = scores + b.mul(key, I64(QUERIES))
        _product(b, target, keys + b.mul(key, words), (words, I64(1)), queries, words, None, pairs)


@emitter(types.none)
def weigh_block(
    b: ir.IRBuilder,
    scores: Row,
    tops: Row,
    totals: Row,
    fades: Row,
    log2_scaling: ir.Value,
    pairs: int,
) -> None:
    """Turn the scores into words of weights, in place, and bring the running softmax up to date."""
    factor = splat(b, log2_scaling)
    for column in _COLUMNS:
        mine, old_top = scores + column, (tops + column).load()
        highest = cgutils.alloca_once_value(b, old_top)
        with cgutils.for_range(b, I64(KEYS)) as loop:
            score, so_far = (mine + b.mul(loop.index, I64(QUERIES))).load(), b.load(highest)
            b.store(b.select(b.fcmp_ordered(">", score, so_far), score, so_far), highest)
        top = b.load(highest)
        fade = exp2(b, b.fmul(b.fsub(old_top, top), factor))
        total = cgutils.alloca_once_value(b, b.fmul((totals + column).load(), fade))
        with cgutils.for_range(b, I64(KEYS >> pairs)) as loop:
            first = mine + b.mul(loop.index, I64(QUERIES << pairs))
            weights = [
                exp2(b, b.fmul(b.fsub((first + key * QUERIES).load(), top), factor))
                for key in range(1 << pairs)
            ]
            for weight in weights:
                b.store(b.fadd(b.load(total), weight), total)
            word = _pair(b, *weights) if pairs else weights[0]
            (mine + b.mul(loop.index, I64(QUERIES))).store(word)
        (tops + column).store(top)
        (fades + column).store(fade)
        (totals + column).store(b.load(total))


def _pair(b: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    low = b.lshr(round_to_bf16(b, first), INTS(16))
    return b.bitcast(b.or_(low, b.and_(round_to_bf16(b, second), INTS(-0x10000))), FLOATS)


@emitter(types.none)
def accumulate_block(
    b: ir.IRBuilder, sums: Row, values: Row, weights: Row, fades: Row, dim: ir.Value, pairs: int
) -> None:
    """sums[dim, QUERIES] = sums * fades + values[words, dim + GAP].T @ weights[words, QUERIES]."""
    words, strides = I64(KEYS >> pairs), (I64(1), b.add(dim, I64(GAP)))
    with cgutils.for_range_slice(b, I64(0), dim, I64(ROWS)) as (d, _):
        target = sums + b.mul(d, I64(QUERIES))
        _product(b, target, values + d, strides, weights, words, fades, pairs)
