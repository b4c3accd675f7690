"""The attention back end of the plain-CPU platform."""

import torch
from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend
from sglang.srt.layers.radix_attention import AttentionType, RadixAttention
from sglang.srt.mem_cache.memory_pool import MHATokenToKVPool
from sglang.srt.model_executor.forward_batch_info import ForwardBatch
from sglang.srt.model_executor.model_runner import ModelRunner

from radix_ext.cpu.decode import DecodeAttention, supports
from radix_ext.cpu.prefill import attend
from radix_ext.kv.pools import attention_pool
from radix_ext.models.mllama import mask_tokens_without_image


class PagedCpuBackend(TorchNativeAttnBackend):
    """Fast paths for plain causal attention. Any other layer runs as in `torch_native`."""

    def __init__(self, model_runner: ModelRunner):
        super().__init__(model_runner)
        pool = attention_pool(self.token_to_kv_pool)
        self._plain_pool = (
            type(pool) is MHATokenToKVPool
            and pool.kv_cache_layout == "nhd"
            and pool.dtype == model_runner.dtype
            and pool.head_dim == pool.v_head_dim
            and supports(pool.dtype, pool.head_dim)
            and not model_runner.model_config.is_encoder_decoder
        )
        self._req_to_token = self.req_to_token_pool.req_to_token.numpy()
        self._kernels: dict[int, DecodeAttention] = {}

    def init_forward_metadata(self, forward_batch: ForwardBatch) -> None:
        super().init_forward_metadata(forward_batch)
        self._rows = forward_batch.req_pool_indices.numpy()
        self._lengths = forward_batch.seq_lens.numpy()

    def forward_decode(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        layer: RadixAttention,
        forward_batch: ForwardBatch,
        save_kv_cache: bool = True,
    ) -> torch.Tensor:
        if not (save_kv_cache and self._is_plain(layer)):
            return super().forward_decode(q, k, v, layer, forward_batch, save_kv_cache)
        keys, values = self._store(k, v, layer, forward_batch)
        if layer.layer_id not in self._kernels:
            kernel = DecodeAttention(keys, values, layer.tp_q_head_num, layer.scaling)
            self._kernels[layer.layer_id] = kernel
        query = q.reshape(len(self._rows), -1)
        return self._kernels[layer.layer_id](query, self._req_to_token, self._rows, self._lengths)

    def forward_extend(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        layer: RadixAttention,
        forward_batch: ForwardBatch,
        save_kv_cache: bool = True,
    ) -> torch.Tensor:
        """Attend for the new tokens only; `torch_native` does so for the cached prefix too."""
        if not (save_kv_cache and self._is_plain(layer)):
            output = super().forward_extend(q, k, v, layer, forward_batch, save_kv_cache)
            if not layer.is_cross_attention:
                return output
            # With no keys, torch multiplies the queries' sum by zero, and `torch_native` leaves
            # those of a cached prefix uninitialised. The model's own mask would keep the NaN.
            return torch.where(mask_tokens_without_image(None, forward_batch), output.flatten(1), 0)
        keys, values = self._store(k, v, layer, forward_batch)
        queries = torch.split(
            q.reshape(len(q), -1, layer.qk_head_dim), forward_batch.extend_seq_lens_cpu
        )
        outputs = []
        for query, row, length in zip(queries, self._rows, self._lengths.tolist(), strict=True):
            slots = self.req_to_token_pool.req_to_token[row, :length]
            outputs.append(attend(query, keys, values, layer.scaling, causal=True, slots=slots))
        return torch.cat(outputs).flatten(1)

    def _is_plain(self, layer: RadixAttention) -> bool:
        return (
            self._plain_pool
            and layer.attn_type == AttentionType.DECODER
            and layer.sliding_window_size in (None, -1)
        )

    def _store(
        self, k: torch.Tensor, v: torch.Tensor, layer: RadixAttention, forward_batch: ForwardBatch
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Write the new tokens' KV, and return the layer's buffers."""
        keys, values = self.token_to_kv_pool.get_kv_buffer(layer.layer_id)
        # The pool's own indexed assignment copies value by value.
        for buffer, new in ((keys, k), (values, v)):
            buffer.index_copy_(0, forward_batch.out_cache_loc, new.view(-1, *buffer.shape[1:]))
        return keys, values
