"""Qwen3.5's recurrent layers in torch. SGLang has them only as Triton or compiled kernels."""

from typing import Any

import torch
from sglang.kernels.ops.attention.fla import layernorm_gated
from sglang.srt.environ import envs
from sglang.srt.layers.attention.hybrid_linear_attn_backend import MambaAttnBackendBase
from sglang.srt.layers.radix_linear_attention import RadixLinearAttention
from sglang.srt.model_executor.forward_batch_info import ForwardBatch
from sglang.srt.models import qwen3_5
from torch.nn.functional import softplus
from transformers.models.qwen3_5.modeling_qwen3_5 import (
    causal_conv1d_update,
    torch_chunk_gated_delta_rule,
    torch_recurrent_gated_delta_rule,
)

split_projections = qwen3_5.qwen3_5_gdn_prefill_projection_views
"""SGLang's own version in torch, which it uses only in a prefill."""


def match_convolution_dtype(model: Any) -> None:
    """SGLang keeps the convolution's window in bf16, whatever the model computes in."""
    dtype = model.get_input_embeddings().weight.dtype
    envs.SGLANG_MAMBA_CONV_DTYPE.set(str(dtype).removeprefix("torch."))


class DeltaNetBackend(MambaAttnBackendBase):
    """Takes no snapshots of a state in mid-pass, so it serves the `no_buffer` strategy only."""

    def forward_decode(
        self,
        layer: RadixLinearAttention,
        forward_batch: ForwardBatch,
        mixed_qkv: torch.Tensor,
        a: torch.Tensor,
        b: torch.Tensor,
        **kwargs: Any,
    ) -> torch.Tensor:
        slots = self.forward_metadata.mamba_cache_indices
        output = self._advance(layer, slots, mixed_qkv[:, None], a[:, None], b[:, None])
        return output.transpose(0, 1)

    def forward_extend(
        self,
        layer: RadixLinearAttention,
        forward_batch: ForwardBatch,
        mixed_qkv: torch.Tensor,
        a: torch.Tensor,
        b: torch.Tensor,
        **kwargs: Any,
    ) -> torch.Tensor:
        """SGLang has already cleared each new request's slot, or copied a cached state to it."""
        slots = self.forward_metadata.mamba_cache_indices.split(1)
        lengths = forward_batch.extend_seq_lens_cpu
        inputs = (tensor[None].split(lengths, dim=1) for tensor in (mixed_qkv, a, b))
        outputs = [self._advance(layer, *request) for request in zip(slots, *inputs, strict=True)]
        return torch.cat(outputs, dim=1)

    def _advance(
        self,
        layer: RadixLinearAttention,
        slots: torch.Tensor,
        mixed_qkv: torch.Tensor,
        a: torch.Tensor,
        b: torch.Tensor,
    ) -> torch.Tensor:
        """Feed [requests, tokens, ...] to the states in `slots`, and update them."""
        cache = self.req_to_token_pool.mamba2_layer_cache(layer.layer_id)
        window = cache.conv[0][slots]
        mixed_qkv = causal_conv1d_update(
            mixed_qkv.mT, window, layer.conv_weights, layer.bias, layer.activation
        ).mT
        cache.conv[0][slots] = window

        query, key, value = mixed_qkv.split([layer.q_dim, layer.k_dim, layer.v_dim], dim=-1)
        group = layer.num_v_heads // layer.num_k_heads
        is_one_token = mixed_qkv.shape[1] == 1
        rule = torch_recurrent_gated_delta_rule if is_one_token else torch_chunk_gated_delta_rule
        output, state = rule(
            query.unflatten(-1, (-1, layer.head_q_dim)).repeat_interleave(group, dim=2),
            key.unflatten(-1, (-1, layer.head_k_dim)).repeat_interleave(group, dim=2),
            value.unflatten(-1, (-1, layer.head_v_dim)),
            g=-layer.A_log.exp() * softplus(a.float() + layer.dt_bias),
            beta=b.sigmoid(),
            initial_state=cache.temporal[slots].mT,  # The pool's last axis is the key's.
            output_final_state=True,
            use_qk_l2norm_in_kernel=True,
        )
        cache.temporal[slots] = state.mT.to(cache.temporal.dtype)
        return output


def gated_norm(norm: layernorm_gated.RMSNorm, x: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
    assert norm.activation in ("swish", "silu"), f"the gate {norm.activation} needs a GPU"
    return layernorm_gated.rms_norm_ref(x, norm.weight, norm.bias, z, norm.eps)


def sigmoid_mul(x: torch.Tensor, gate: torch.Tensor, inplace: bool) -> torch.Tensor:
    return x * gate.sigmoid().reshape(x.shape)
