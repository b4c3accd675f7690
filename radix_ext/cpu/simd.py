"""The inner loops of decode attention, as numba intrinsics over explicit vectors.

numba's vectoriser does not keep several sums in registers, nor prefetch. Here a Python loop
unrolls at compile time, and LLVM maps each 16-float vector onto the machine's own registers.

numba has no 16-bit floats: `uint16` arrays hold bf16, and `int16` arrays hold fp16.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
TILE = 4
"""Tokens handled together, so that they share each load of a query or an output."""
BLOCK = 32
"""Tokens between two rescalings of the running softmax."""

_F32, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_F32, LANES), ir.VectorType(_I32, LANES)
_CACHE_LINE = 64
_FAST = ("contract", "reassoc", "nnan")


class _Row:
    """A place in an array, from which vectors are read and written at constant offsets."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, dtype: types.Type):
        self.builder, self.pointer, self.dtype = builder, pointer, dtype

    def __add__(self, offset: int | ir.Value) -> "_Row":
        offset = _I64(offset) if isinstance(offset, int) else offset
        return _Row(self.builder, self.builder.gep(self.pointer, [offset]), self.dtype)

    def load(self) -> ir.Value:
        b = self.builder
        stored = ir.VectorType(self.pointer.type.pointee, LANES)
        raw = b.load(b.bitcast(self.pointer, stored.as_pointer()), align=1)
        if self.dtype == types.uint16:
            return b.bitcast(b.shl(b.zext(raw, _INTS), _INTS(16)), _FLOATS)
        if self.dtype == types.int16:
            return b.fpext(b.bitcast(raw, ir.VectorType(ir.HalfType(), LANES)), _FLOATS)
        return raw

    def store(self, vector: ir.Value) -> None:
        b, shorts = self.builder, ir.VectorType(ir.IntType(16), LANES)
        if self.dtype == types.uint16:  # Rounds to the nearest even, as torch does.
            bits = b.bitcast(vector, _INTS)
            half = b.add(b.and_(b.lshr(bits, _INTS(16)), _INTS(1)), _INTS(0x7FFF))
            vector = b.trunc(b.lshr(b.add(bits, half), _INTS(16)), shorts)
        elif self.dtype == types.int16:
            vector = b.bitcast(b.fptrunc(vector, ir.VectorType(ir.HalfType(), LANES)), shorts)
        b.store(vector, b.bitcast(self.pointer, vector.type.as_pointer()), align=1)

    def prefetch(self, offset: int) -> None:
        if offset * self.dtype.bitwidth // 8 % _CACHE_LINE == 0:
            address = self.builder.bitcast((self + offset).pointer, cgutils.voidptr_t)
            read, into_l2, data = _I32(0), _I32(2), _I32(1)
            _call(self.builder, "prefetch.p0", ir.VoidType(), address, read, into_l2, data)


def _call(b: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(b.module, signature, f"llvm.{name}")
    return b.call(function, args, fastmath=_FAST if result in (_F32, _FLOATS) else ())


def _fma(b: ir.IRBuilder, x: ir.Value, y: ir.Value, z: ir.Value) -> ir.Value:
    return _call(b, "fmuladd.v16f32", _FLOATS, x, y, z)


def _splat(b: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = b.insert_element(_FLOATS(None), scalar, _I32(0))
    return b.shuffle_vector(first, first, _INTS(0))


def _lane_sums(b: ir.IRBuilder, vectors: list[ir.Value]) -> ir.Value:
    """One vector whose lane i is the sum of `vectors[i]`, by adding even and odd lanes."""

    def fold(x: ir.Value, y: ir.Value, width: int) -> ir.Value:
        mask = ir.VectorType(_I32, width)
        even, odd = (mask(list(range(first, 2 * width, 2))) for first in (0, 1))
        return b.fadd(b.shuffle_vector(x, y, even), b.shuffle_vector(x, y, odd))

    count = len(vectors)
    while len(vectors) > 1:
        vectors = [fold(x, y, LANES) for x, y in zip(vectors[::2], vectors[1::2], strict=True)]
    sums = vectors[0]
    while sums.type.count > count:
        sums = fold(sums, sums, sums.type.count // 2)
    return sums


def _exp2(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """2**x for x <= 0, to fp32 rounding; 0 well before the slow subnormal range."""
    whole = _call(b, "rint.v16f32", _FLOATS, x)
    fraction = b.fsub(x, whole)
    power = _FLOATS(0.0)
    for n in reversed(range(7)):
        power = _fma(b, power, fraction, _FLOATS(math.log(2) ** n / math.factorial(n)))
    exponent = b.shl(b.fptosi(whole, _INTS), _INTS(23))
    scaled = b.bitcast(b.add(b.bitcast(power, _INTS), exponent), _FLOATS)
    return b.select(b.fcmp_ordered(">", x, _FLOATS(-64.0)), scaled, _FLOATS(0.0))


def _emitter(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *args)` an intrinsic. Arrays arrive as rows, literals as ints."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            args = []
            unpacked = cgutils.unpack_tuple(builder, values[0])
            for kind, value in zip(signature.args[0], unpacked, strict=True):
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    args.append(_Row(builder, data, kind.dtype))
                else:
                    args.append(getattr(kind, "literal_value", value))
            return emit(builder, *args) or context.get_dummy_value()

        def infer(context: Any, *args: Any) -> Any:
            return result(types.StarArgTuple.from_types(args)), generate

        infer.__name__ = emit.__name__
        return intrinsic(prefer_literal=True)(infer)

    return decorate


def _tile_rows(b: ir.IRBuilder, cache: _Row, offsets: _Row, first: ir.Value) -> list[_Row]:
    return [cache + b.load((offsets + first + t).pointer) for t in range(TILE)]


@_emitter(types.none)
def score_tile(
    b: ir.IRBuilder,
    scores: _Row,
    query: _Row,
    keys: _Row,
    values: _Row,
    offsets: _Row,
    first: ir.Value,
    kv_heads: int,
    group: int,
    dim: int,
) -> None:
    """scores[head, first + t] = query[head] . key t, while the same tokens' values are fetched."""
    key_rows, value_rows = (_tile_rows(b, cache, offsets, first) for cache in (keys, values))
    with cgutils.for_range(b, _I64(kv_heads)) as loop:
        head = b.mul(loop.index, _I64(dim))
        queries = query + b.mul(head, _I64(group))
        sums = [[_FLOATS(0.0)] * TILE for _ in range(group)]
        for d in range(0, dim, LANES):
            tile = [(row + head + d).load() for row in key_rows]
            for row in value_rows:
                (row + head).prefetch(d)
            for g in range(group):
                q = (queries + (g * dim + d)).load()
                sums[g] = [_fma(b, q, key, total) for key, total in zip(tile, sums[g], strict=True)]
        first_score = scores + b.mul(loop.index, _I64(group * BLOCK)) + first
        for g in range(group):
            (first_score + g * BLOCK).store(_lane_sums(b, sums[g]))


@_emitter(types.none)
def accumulate_tile(
    b: ir.IRBuilder,
    output: _Row,
    weights: _Row,
    keys: _Row,
    values: _Row,
    offsets: _Row,
    first: ir.Value,
    kv_heads: int,
    group: int,
    dim: int,
) -> None:
    """output[head] += weights[head, first + t] * value t, while the next block's keys arrive."""
    value_rows = _tile_rows(b, values, offsets, first)
    next_key_rows = _tile_rows(b, keys, offsets + BLOCK, first)
    with cgutils.for_range(b, _I64(kv_heads)) as loop:
        head = b.mul(loop.index, _I64(dim))
        outputs = output + b.mul(head, _I64(group))
        first_weight = weights + b.mul(loop.index, _I64(group * BLOCK)) + first
        factors = [
            [_splat(b, b.load((first_weight + (g * BLOCK + t)).pointer)) for t in range(TILE)]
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
                    total = _fma(b, factor, value, total)
                place.store(total)


def _block_rows(b: ir.IRBuilder, scores: _Row, head: ir.Value) -> list[_Row]:
    return [scores + b.mul(head, _I64(BLOCK)) + t for t in range(0, BLOCK, LANES)]


@_emitter(types.float32)
def block_max(b: ir.IRBuilder, scores: _Row, head: ir.Value) -> ir.Value:
    vectors = [row.load() for row in _block_rows(b, scores, head)]
    top = functools.reduce(lambda x, y: _call(b, "maxnum.v16f32", _FLOATS, x, y), vectors)
    return _call(b, "vector.reduce.fmax.v16f32", _F32, top)


@_emitter(types.float32)
def exponentiate(b: ir.IRBuilder, scores: _Row, head: ir.Value, top: ir.Value) -> ir.Value:
    """scores[head] = 2**(scores[head] - top). Returns their sum."""
    total = _FLOATS(0.0)
    for row in _block_rows(b, scores, head):
        weights = _exp2(b, b.fsub(row.load(), _splat(b, top)))
        row.store(weights)
        total = b.fadd(total, weights)
    return _call(b, "vector.reduce.fadd.v16f32", _F32, _F32(0.0), total)


@_emitter(types.none)
def scale(
    b: ir.IRBuilder,
    target: _Row,
    target_row: ir.Value,
    source: _Row,
    source_row: ir.Value,
    factor: ir.Value,
    dim: int,
) -> None:
    """One head of target = one head of source * factor, converting between their types."""
    target += b.mul(target_row, _I64(dim))
    source += b.mul(source_row, _I64(dim))
    for d in range(0, dim, LANES):
        (target + d).store(b.fmul((source + d).load(), _splat(b, factor)))
