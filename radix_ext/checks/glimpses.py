"""Chooses a glimpse: the image tokens that have drawn the most attention."""

from collections.abc import Sequence

import numpy as np
import torch
from sglang.srt.layers.radix_attention import RadixAttention
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.checks.passes import Queries, Watch, run_pass
from radix_ext.kv.rows import cut_row, row_of
from radix_ext.kv.view import VisionReq
from radix_ext.models.hybrids import load_state, save_state
from radix_ext.policy.report import Block

_FIRST_QUERIES = 16
_FADE = 0.5
"""What is left of earlier attention after each check."""


def choose_first_glimpses(scheduler: Scheduler, watch: Watch, reqs: Sequence[VisionReq]) -> None:
    """Feed the latest output tokens once more, since a decode pass does not show its queries.

    The prompt's queries would not do: a cache hit skips them. `run_pass` says what must hold.
    """
    tree = scheduler.tree_cache
    # A recurrent state can be put back, but not wound back.
    again = 0 if tree.supports_mamba() else _FIRST_QUERIES - 1
    steps = {req: req.step for req in reqs}
    states = {req: save_state(req, tree) for req in reqs}
    tokens = {req: range(max(step - again, 0), step + 1) for req, step in steps.items()}
    for req, seen in run_pass(scheduler, watch, tokens).items():
        cut_row(req, steps[req], tree)
        load_state(req, states[req], tree)
        req.view.blocks.append(Block(steps[req], drafted=0, committed=0))
        choose_glimpse(scheduler, req, seen.queries)


def choose_glimpse(scheduler: Scheduler, req: VisionReq, queries: Queries) -> None:
    """The image must be in view."""
    view = req.view
    slots = row_of(req, scheduler.tree_cache)[: len(view.prompt.ids)].long()
    drawn = torch.zeros(len(slots), device=slots.device)
    pool = scheduler.token_to_kv_pool_allocator.get_kvcache()
    for layer, query in queries.items():
        read = view.prompt.image_tokens if layer.is_cross_attention else len(slots)
        keys = pool.get_key_buffer(layer.layer_id)
        # Some back ends expand a long latent prefix. Its queries then do not fit the pool's keys.
        if query.shape[-1] == keys.shape[-1]:
            drawn[:read] += _attention(query, keys.index_select(0, slots[:read]), layer)
    drawn = scheduler.tp_group.all_reduce(drawn)  # Each rank has its own heads.

    view.attention = _FADE * view.attention + drawn.cpu().numpy()[view.prompt.image_indices]
    view.glimpse = np.sort(np.argsort(-view.attention, kind="stable")[: view.glimpse_tokens])


def _attention(query: torch.Tensor, keys: torch.Tensor, layer: RadixAttention) -> torch.Tensor:
    """[keys]: the weight that each draws, summed over queries and heads."""
    kv_heads, dim = keys.shape[1:]
    grouped = query.transpose(0, 1).reshape(kv_heads, -1, dim).float()
    scaling = layer.scaling * (layer.k_scale_float or 1)
    return (grouped * scaling @ keys.float().permute(1, 2, 0)).softmax(-1).sum((0, 1))
