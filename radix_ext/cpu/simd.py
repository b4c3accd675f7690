"""Explicit vectors for numba kernels.

numba's vectoriser does not keep several sums in registers, nor prefetch. Here a Python loop
unrolls at compile time, and LLVM maps each 16-float vector onto the machine's own registers.

numba has no 16-bit floats: `uint16` arrays hold bf16, and `int16` arrays hold fp16.
"""

import inspect
import math
import sys
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
LOWEST = np.float32(-1e30)
STORAGE = {torch.float32: torch.float32, torch.bfloat16: torch.uint16, torch.float16: torch.int16}

F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOATS, INTS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)
_CACHE_LINE = 64
_FAST = ("contract", "reassoc", "nnan")


def as_array(tensor: torch.Tensor) -> np.ndarray:
    """The same memory, in the form that the kernels take."""
    return tensor.view(STORAGE[tensor.dtype]).numpy()


def join_torch_threads() -> int:
    """numba shares torch's OpenMP team, which is rebuilt whenever its size changes."""
    workers = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)
    numba.set_num_threads(workers)
    return workers


def checksum(intrinsics: ModuleType) -> int:
    """For a kernel's closure: numba's cache watches that and its file, but not the intrinsics."""
    sources = inspect.getsource(intrinsics) + inspect.getsource(sys.modules[__name__])
    return zlib.crc32(sources.encode())


class Row:
    """A place in an array, from which vectors are read and written at constant offsets."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, dtype: types.Type):
        self.builder, self.pointer, self.dtype = builder, pointer, dtype

    def __add__(self, offset: int | ir.Value) -> "Row":
        offset = I64(offset) if isinstance(offset, int) else offset
        return Row(self.builder, self.builder.gep(self.pointer, [offset]), self.dtype)

    def load(self) -> ir.Value:
        b = self.builder
        stored = ir.VectorType(self.pointer.type.pointee, LANES)
        raw = b.load(b.bitcast(self.pointer, stored.as_pointer()), align=1)
        if self.dtype == types.uint16:
            return b.bitcast(b.shl(b.zext(raw, INTS), INTS(16)), FLOATS)
        if self.dtype == types.int16:
            return b.fpext(b.bitcast(raw, ir.VectorType(ir.HalfType(), LANES)), FLOATS)
        return raw

    def store(self, vector: ir.Value) -> None:
        b, count = self.builder, vector.type.count
        shorts = ir.VectorType(ir.IntType(16), count)
        if self.dtype == types.uint16:
            rounded = round_to_bf16(b, vector)
            vector = b.trunc(b.lshr(rounded, rounded.type(16)), shorts)
        elif self.dtype == types.int16:
            vector = b.bitcast(b.fptrunc(vector, ir.VectorType(ir.HalfType(), count)), shorts)
        b.store(vector, b.bitcast(self.pointer, vector.type.as_pointer()), align=1)

    def broadcast(self) -> ir.Value:
        """The one fp32 value at this place, in every lane."""
        return splat(self.builder, self.builder.load(self.pointer))

    def prefetch(self, offset: int) -> None:
        if offset * self.dtype.bitwidth // 8 % _CACHE_LINE == 0:
            address = self.builder.bitcast((self + offset).pointer, cgutils.voidptr_t)
            read, into_l2, data = I32(0), I32(2), I32(1)
            call(self.builder, "prefetch.p0", ir.VoidType(), address, read, into_l2, data)


def call(b: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(b.module, signature, f"llvm.{name}")
    return b.call(function, args, fastmath=_FAST if result in (F32, FLOATS) else ())


def fma(b: ir.IRBuilder, x: ir.Value, y: ir.Value, z: ir.Value) -> ir.Value:
    return call(b, "fmuladd.v16f32", FLOATS, x, y, z)


def splat(b: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    first = b.insert_element(FLOATS(None), scalar, I32(0))
    return b.shuffle_vector(first, first, INTS(0))


def round_to_bf16(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    """To the nearest even, as torch does. The result is the upper half of each lane."""
    ints = ir.VectorType(I32, vector.type.count)
    bits = b.bitcast(vector, ints)
    return b.add(bits, b.add(b.and_(b.lshr(bits, ints(16)), ints(1)), ints(0x7FFF)))


def lane_sum(b: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    return call(b, "vector.reduce.fadd.v16f32", F32, F32(0.0), vector)


def lane_sums(b: ir.IRBuilder, vectors: list[ir.Value]) -> ir.Value:
    """One vector whose lane i is the sum of `vectors[i]`, by adding even and odd lanes."""

    def fold(x: ir.Value, y: ir.Value, width: int) -> ir.Value:
        mask = ir.VectorType(I32, width)
        even, odd = (mask(list(range(first, 2 * width, 2))) for first in (0, 1))
        return b.fadd(b.shuffle_vector(x, y, even), b.shuffle_vector(x, y, odd))

    count = len(vectors)
    while len(vectors) > 1:
        vectors = [fold(x, y, LANES) for x, y in zip(vectors[::2], vectors[1::2], strict=True)]
    sums = vectors[0]
    while sums.type.count > count:
        sums = fold(sums, sums, sums.type.count // 2)
    return sums


def exp2(b: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """2**x for x <= 0, to fp32 rounding; 0 well before the slow subnormal range."""
    whole = call(b, "rint.v16f32", FLOATS, x)
    fraction = b.fsub(x, whole)
    power = FLOATS(0.0)
    for n in reversed(range(7)):
        power = fma(b, power, fraction, FLOATS(math.log(2) ** n / math.factorial(n)))
    exponent = b.shl(b.fptosi(whole, INTS), INTS(23))
    scaled = b.bitcast(b.add(b.bitcast(power, INTS), exponent), FLOATS)
    return b.select(b.fcmp_ordered(">", x, FLOATS(-64.0)), scaled, FLOATS(0.0))


def emitter(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *args)` an intrinsic. Arrays arrive as rows, literals as ints."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
            args = []
            unpacked = cgutils.unpack_tuple(builder, values[0])
            for kind, value in zip(signature.args[0], unpacked, strict=True):
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    args.append(Row(builder, data, kind.dtype))
                else:
                    args.append(getattr(kind, "literal_value", value))
            return emit(builder, *args) or context.get_dummy_value()

        def infer(context: Any, *args: Any) -> Any:
            return result(types.StarArgTuple.from_types(args)), generate

        infer.__name__ = emit.__name__
        return intrinsic(prefer_literal=True)(infer)

    return decorate
