"""The KV pools whose slots can be copied."""

import torch
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache
from sglang.srt.mem_cache.memory_pool import (
    HybridLinearKVPool,
    KVCache,
    MHATokenToKVPool,
    MLATokenToKVPool,
)


def pool_obstacle(tree: BasePrefixCache) -> str | None:
    pool = attention_pool(tree.token_to_kv_pool_allocator.get_kvcache())
    if type(pool) not in (MHATokenToKVPool, MLATokenToKVPool):
        return f"the KV pool {type(pool).__name__}"
    if type(pool) is MHATokenToKVPool and (
        pool.is_quantized_kv_cache or pool.kv_cache_layout != "nhd"
    ):
        return "a quantised or page-major KV layout"
    return None


def kv_buffers(tree: BasePrefixCache) -> list[torch.Tensor]:
    """Every tensor that has a row for each slot."""
    pool = attention_pool(tree.token_to_kv_pool_allocator.get_kvcache())
    if type(pool) is MLATokenToKVPool:
        return pool.kv_buffer
    return [*pool.k_buffer, *pool.v_buffer]


def slot_bytes(tree: BasePrefixCache) -> int:
    return sum(buffer[0].nbytes for buffer in kv_buffers(tree))


def attention_pool(pool: KVCache) -> KVCache:
    """A hybrid model's pool wraps the one of its full-attention layers."""
    return pool.full_kv_pool if type(pool) is HybridLinearKVPool else pool
