"""The CPU decode kernel, beside a plain read of the same bytes and SGLang's `torch_native`.

The three take turns on one pool. Successive calls read different requests, as successive layers
would, so the KV comes from memory and not from a cache.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from itertools import product

import numba
import numpy as np
import torch
from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend

from lookaway.core.terminal import Progress, print_table
from radix_ext.cpu.decode import DecodeAttention

# Query heads, KV heads and head size.
SHAPES = {"Qwen3-VL-2B": (16, 8, 128), "Qwen3-VL-8B": (32, 8, 128), "SmolVLM-256M": (9, 3, 64)}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
BATCHES, LENGTHS = (1, 8, 32), (256, 2048, 8192)
POOL_BYTES = 1 << 31
BYTES_A_TURN = 1 << 28
ROUNDS = 7


@numba.njit(parallel=True)
def read(keys: np.ndarray, values: np.ndarray, workers: int) -> int:
    """Touch every byte once, in order, on every core."""
    share, total = len(keys) // workers, 0
    for worker in numba.prange(workers):
        mine = slice(worker * share, (worker + 1) * share)
        my_keys, my_values, bits = keys[mine], values[mine], 0
        for i in range(share):
            bits ^= my_keys[i] ^ my_values[i]
        total += bits
    return total


def measure(
    keys: torch.Tensor, values: torch.Tensor, heads: int, batch: int, length: int, page_size: int
) -> dict[str, float]:
    """The median GB/s of each contender."""
    slots, _, dim = keys.shape
    groups = slots // (batch * length)
    call_bytes = 2 * batch * length * keys[0].nbytes
    table = torch.arange(groups * batch * length, dtype=torch.int32)
    if page_size:
        pages = table.view(-1, page_size)
        table = pages[torch.randperm(len(pages))]
    table = table.view(-1, length)
    rows, lengths = torch.arange(len(table)).view(groups, batch), torch.full((batch,), length)
    query = torch.randn(batch, heads, dim).to(keys.dtype)

    kernel = DecodeAttention(keys, values, heads, dim**-0.5)
    table_array, row_arrays, length_array = table.numpy(), rows.numpy(), lengths.numpy()
    words = [
        t[: table.numel()].view(torch.int64).numpy().reshape(groups, -1) for t in (keys, values)
    ]
    workers = torch.get_num_threads()

    def ours(group: int) -> torch.Tensor:
        return kernel(query, table_array, row_arrays[group], length_array)

    def torch_native(group: int) -> torch.Tensor:
        arguments = (query, torch.empty_like(query), keys, values, table, rows[group], lengths)
        return TorchNativeAttnBackend._run_sdpa_forward_decode(None, *arguments, enable_gqa=True)

    contenders: dict[str, Callable[[int], object]] = {
        "read": lambda group: read(words[0][group], words[1][group], workers),
        "ours": ours,
        "torch_native": torch_native,
    }
    torch.testing.assert_close(ours(0), torch_native(0), atol=2e-2, rtol=0)

    calls, done = max(1, BYTES_A_TURN // call_bytes), 0
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            started = time.perf_counter()
            for call in range(done, done + calls):
                contender(call % groups)
            rates[name].append(calls * call_bytes / (time.perf_counter() - started) / 1e9)
            done += calls
    return {name: statistics.median(samples) for name, samples in rates.items()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument(
        "--scatter", type=int, default=0, metavar="N", help="shuffle the pool in pages of N slots"
    )


def run(args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    pool = torch.empty(POOL_BYTES, dtype=torch.uint8)

    header = "shape,dtype,batch,tokens,read GB/s,ours GB/s,native GB/s,of read,x native"
    cells, shapes = [header.split(",")], args.shape or SHAPES
    with Progress("Measuring", len(shapes) * len(DTYPES) * len(BATCHES) * len(LENGTHS)) as bar:
        for shape, (name, dtype) in product(shapes, DTYPES.items()):
            heads, kv_heads, dim = SHAPES[shape]
            halves = pool.view(dtype).normal_().view(2, -1)
            whole = halves.shape[1] // (kv_heads * dim) * kv_heads * dim
            keys, values = (half[:whole].view(-1, kv_heads, dim) for half in halves)
            for batch, length in product(BATCHES, LENGTHS):
                rates = measure(keys, values, heads, batch, length, args.scatter).values()
                plain, ours, native = rates
                ratios = f"{ours / plain:.0%}", f"{ours / native:.1f}"
                shown = (f"{rate:.1f}" for rate in rates)
                cells.append([shape, name, str(batch), str(length), *shown, *ratios])
                bar.advance()
    print_table(cells)
