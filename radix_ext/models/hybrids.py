"""Hybrid models, whose recurrent layers keep a state in place of KV."""

from collections.abc import Callable
from typing import Any

import torch
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache

from radix_ext.kv.view import view_of


def track_state_for_tree(
    update: Callable[..., None], processor: object, req: Req, *args: Any, **kwargs: Any
) -> None:
    """SGLang asserts there that a row is as long as its tokens. Only the tree needs the result."""
    if not (view_of(req) and req.skip_radix_cache_insert):
        update(processor, req, *args, **kwargs)


def save_state(req: Req, tree: BasePrefixCache) -> object:
    """A copy of the request's recurrent state, on the host. None in other families."""
    if not req.kv.holds_mamba:
        return None
    return tree.req_to_token_pool.mamba_pool.get_cpu_copy(_state_slot(req, tree))


def load_state(req: Req, state: object, tree: BasePrefixCache) -> None:
    if state is not None:
        tree.req_to_token_pool.mamba_pool.load_cpu_copy(state, _state_slot(req, tree))


def _state_slot(req: Req, tree: BasePrefixCache) -> torch.Tensor:
    return tree.req_to_token_pool.translate_mamba_indices(req.kv.mamba_pool_idx.reshape(1))
