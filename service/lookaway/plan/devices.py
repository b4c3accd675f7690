"""What a device delivers: this machine's CPU as measured, or a GPU by its data sheet."""

import timeit
from typing import NamedTuple


class Device(NamedTuple):
    memory_bytes: float
    bytes_a_second: float
    flops: float
    step_seconds: float
    """What a decode step costs, whatever it computes."""
    layer_seconds: float = 0
    host_bytes_a_second: float | None = None
    """Of copies from the host, which overlap with decoding. A CPU makes its copies itself."""


def _gpu(gigabytes: int, terabytes_a_second: float, bf16_teraflops: int, host_gb: int) -> Device:
    """We assume 80% of the stated bandwidth, half of the arithmetic, and CUDA graphs."""
    reached = 0.8e12 * terabytes_a_second, 0.5e12 * bf16_teraflops
    return Device(gigabytes * 1e9, *reached, 1e-3, host_bytes_a_second=host_gb * 1e9)


GPUS = {
    "h100": _gpu(80, 3.35, 989, 50),
    "h200": _gpu(141, 4.8, 989, 50),
    "a100": _gpu(80, 2.04, 312, 25),
    "l40s": _gpu(48, 0.864, 362, 25),
}


def measure_cpu(dtype: str) -> Device:
    """Times the engine's own kernels. The fixed costs are from a profile of two EPYC cores."""
    import numpy as np
    import psutil
    import torch

    from radix_ext.cpu.decode import DecodeAttention
    from radix_ext.cpu.prefill import attend

    heads, dim, slots, tokens = 16, 128, 1 << 15, 2048
    keys, values = torch.ones(2, slots, heads // 2, dim, dtype=getattr(torch, dtype))
    query = torch.ones(tokens, heads, dim, dtype=keys.dtype)
    decode = DecodeAttention(keys, values, heads, 1)
    table = np.random.default_rng(0).permutation(slots).astype(np.int32)[None]
    rows, lengths = np.zeros(1, np.int64), np.array([slots])
    read, multiply = (
        float(np.median(timeit.repeat(call, number=1, repeat=repeat)))
        for call, repeat in (
            (lambda: decode(query[:1], table, rows, lengths), 51),
            (lambda: attend(query, keys[:tokens], values[:tokens], causal=True), 7),
        )
    )
    flops = 2 * heads * dim * tokens**2 / multiply
    return Device(psutil.virtual_memory().total, 2 * keys.nbytes / read, flops, 6e-3, 0.8e-3)
