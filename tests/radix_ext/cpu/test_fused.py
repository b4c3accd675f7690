"""The fused operations in bf16, which the fp32 engines of the other tests do not reach."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import gelu, linear

from radix_ext.cpu import fused
from radix_ext.cpu.linear import Packed, can_pack
from radix_ext.cpu.one_row import OneRow, can_multiply


def bf16(*shape):
    torch.manual_seed(sum(shape))
    return torch.randn(shape).bfloat16()


def test_rms_norm_with_a_residual():
    x, residual, weight = bf16(5, 200)[:, :100], bf16(5, 100), bf16(100)
    norm = SimpleNamespace(weight=weight, hidden_size=100, variance_epsilon=1e-6)
    norm.override_orig_dtype = norm.variance_size_override = None
    norm.fp32_residual = norm.cast_x_before_out_mul = False
    output, total = fused.rms_norm(norm, x, residual)
    assert torch.equal(total, x + residual)
    expected = torch.rms_norm(total.float(), [100], weight.float(), 1e-6)
    torch.testing.assert_close(output, expected.bfloat16())


def test_rotation_of_part_of_a_head():
    class Rope:
        is_neox_style, head_size, rotary_dim, cos_sin_cache = True, 64, 32, bf16(50, 32)

    positions, query = torch.tensor([49, 0, 7]), bf16(3, 128)
    cos, sin = Rope.cos_sin_cache[positions, None].float().chunk(2, -1)
    x, y, rest = query.view(3, 2, 64).float().split([16, 16, 32], -1)
    expected = torch.cat([x * cos - y * sin, y * cos + x * sin, rest], -1).flatten(1).bfloat16()
    rotated = fused.rotate(Rope(), positions, query.clone(), query[:, :64])
    torch.testing.assert_close(rotated, (expected, expected[:, :64]))
    with pytest.raises(IndexError):
        fused.rotate(Rope(), positions + 1, query, query)


@pytest.mark.skipif(not can_pack(bf16(1, 1)), reason="oneDNN has no bf16 on this CPU")
@pytest.mark.parametrize("rows", [0, 1, 33])
def test_a_packed_layer_on_strided_input(rows):
    x, weight, bias = bf16(rows, 96)[:, 8:72], bf16(40, 64), bf16(40)
    expected = gelu(linear(x.float(), weight.float(), bias.float()), approximate="tanh")
    output = Packed(weight, gelu_tanh=True)(x, bias)
    torch.testing.assert_close(output, expected.bfloat16(), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("shape", [(4, 32), (44, 96), (960, 576)])
def test_one_strided_row(shape):
    x, weight = bf16(1, 2 * shape[1])[:, ::2], bf16(*shape)
    assert can_multiply(weight)
    assert not can_multiply(weight[1:])
    assert not can_multiply(weight[:, 16:])
    torch.testing.assert_close(OneRow(weight)(x), linear(x.float(), weight.float()).bfloat16())
