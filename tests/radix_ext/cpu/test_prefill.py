"""The prefill kernel, against torch's attention in fp64."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

from radix_ext.cpu.prefill import attend


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2), (torch.float16, 3e-3)]
)
@settings(max_examples=60)
@given(
    shape=st.sampled_from([(9, 3, 64), (2, 1, 128), (2, 2, 72), (1, 1, 10)]),
    tokens=st.integers(1, 150),
    cached=st.just(0) | st.integers(0, 150),
    causal=st.booleans(),
    in_pool=st.booleans(),
    sharpness=st.sampled_from([0.0, 1.0, 30.0]),
)
def test_matches_torch(dtype, tolerance, shape, tokens, cached, causal, in_pool, sharpness):
    torch.manual_seed(tokens)
    heads, kv_heads, dim = shape
    query = (torch.randn(tokens, heads, dim) * sharpness).to(dtype)
    keys, values = torch.randn(2, cached + tokens, kv_heads, dim).to(dtype)
    mask = torch.ones(tokens, cached + tokens, dtype=torch.bool).tril(cached) if causal else None
    inputs = (tensor.double().transpose(0, 1) for tensor in (query, keys, values))
    expected = scaled_dot_product_attention(*inputs, mask, enable_gqa=True).transpose(0, 1)

    slots = None
    if in_pool:
        slots = torch.randperm(2 * len(keys))[: len(keys)]
        pool = torch.full((2, 2 * len(keys), kv_heads, dim), torch.nan, dtype=dtype)
        keys, values = pool.index_copy(1, slots, torch.stack([keys, values]))
    output = attend(query, keys, values, causal=causal, slots=slots)
    assert output.dtype == dtype
    torch.testing.assert_close(output.double(), expected, atol=tolerance, rtol=0)
