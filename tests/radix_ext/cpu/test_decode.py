"""The decode kernel, against torch's attention in fp64."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from radix_ext.cpu.decode import DecodeAttention

SLOTS = 700
# What rounding the output to each type costs.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2, torch.float16: 3e-3}


@pytest.fixture(autouse=True, scope="module")
def two_workers():
    """So that requests are split between workers."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def expected(query, keys, values, slots):
    keys, values = (cache[slots].transpose(0, 1).double() for cache in (keys, values))
    output = scaled_dot_product_attention(query[:, None].double(), keys, values, enable_gqa=True)
    return output[:, 0]


@pytest.mark.parametrize(
    ("dtype", "heads", "kv_heads", "dim"),
    [
        (torch.float32, 9, 3, 64),
        (torch.bfloat16, 9, 3, 64),
        (torch.float16, 9, 3, 64),
        (torch.float32, 2, 1, 128),
        (torch.bfloat16, 4, 4, 80),
    ],
)
@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(1, 5) | st.integers(1, SLOTS - 100), min_size=1, max_size=9),
    sharpness=st.sampled_from([0.0, 1.0, 30.0]),
    seed=st.integers(0, 1000),
)
def test_matches_torch_on_scattered_slots(dtype, heads, kv_heads, dim, lengths, sharpness, seed):
    torch.manual_seed(seed)
    keys, values = torch.randn(2, SLOTS, kv_heads, dim).to(dtype)
    # Slots that nobody holds may contain anything.
    keys[:100] = values[:100] = torch.nan
    table = torch.stack([torch.randperm(SLOTS - 100) + 100 for _ in lengths]).int()
    rows = torch.randperm(len(lengths))
    for row, length in zip(rows, lengths, strict=True):
        table[row, length:] = 0
    query = (torch.randn(len(lengths), heads, dim) * sharpness).to(dtype)

    kernel = DecodeAttention(keys, values, heads, dim**-0.5)
    output = kernel(query, table.numpy(), rows.numpy(), np.array(lengths))
    for i, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        wanted = expected(query[i], keys, values, table[row, :length])
        torch.testing.assert_close(output[i].double(), wanted, atol=TOLERANCES[dtype], rtol=0)


@pytest.mark.parametrize("workers", [3, 7, 64])
def test_any_number_of_cores_gives_the_same_result(workers):
    torch.manual_seed(0)
    keys, values = torch.randn(2, SLOTS, 3, 64)
    lengths = np.array([1, 600, 2, 37, 1])
    table = np.tile(np.arange(SLOTS, dtype=np.int32), (len(lengths), 1))
    arguments = (torch.randn(len(lengths), 9, 64), table, np.arange(len(lengths)), lengths)

    kernel = DecodeAttention(keys, values, 9, 0.125)
    usual = kernel(*arguments)
    kernel._workers = workers
    torch.testing.assert_close(kernel(*arguments), usual)
