"""One extend pass over running requests that see their whole images, outside SGLang's loop."""

from array import array
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from sglang.srt.layers.logits_processor import LogitsMetadata, LogitsProcessor
from sglang.srt.layers.radix_attention import RadixAttention
from sglang.srt.managers.overlap_utils import resolve_forward_inputs
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.model_executor.forward_batch_info import ForwardBatch, ForwardMode
from torch import nn

from radix_ext import hooks
from radix_ext.kv.rows import cut_row
from radix_ext.kv.view import VisionReq

_LAYERS_APART = 8
"""A few layers choose a better glimpse than all of them do."""

Queries = dict[RadixAttention, torch.Tensor]
"""[tokens, heads, dim] for each layer that helps to choose a glimpse."""


@dataclass(frozen=True)
class Seen:
    """What a pass computed for one request, with a row for each token that it was fed."""

    logits: torch.Tensor
    queries: Queries


@dataclass
class Watch:
    """The modules that a pass hooks into, and what it has caught there."""

    heads: list[LogitsProcessor]
    layers: list[RadixAttention]
    queries: Queries = field(default_factory=dict)
    handles: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def of(cls, model: nn.Module) -> "Watch":
        modules = list(model.modules())
        layers = [module for module in modules if isinstance(module, RadixAttention)]
        layers = [layer for layer in layers if layer.is_cross_attention] or layers
        firsts = {each.layer_id // _LAYERS_APART: each.layer_id for each in reversed(layers)}
        # A wrapper may have a head of its own beside its language model's, and call either.
        heads = [module for module in modules if isinstance(module, LogitsProcessor)]
        return cls(heads, [layer for layer in layers if layer.layer_id in firsts.values()])


def run_pass(
    scheduler: Scheduler, watch: Watch, tokens: Mapping[VisionReq, range], with_logits: bool = False
) -> dict[VisionReq, Seen]:
    """Feed each request those of its tokens, which count through its output and on into its draft.

    No other pass may be running. The rows must own their slots from the first such token on, and
    the pool must have room for the rest. The rows then end with the last token fed.
    """
    seen: dict[VisionReq, Seen] = {}
    part: dict[VisionReq, range] = {}
    for req, fed in tokens.items():
        if part and sum(map(len, part.values())) + len(fed) > most_tokens(scheduler):
            seen |= _run_part(scheduler, watch, part, with_logits)
            part = {}
        part[req] = fed
    return seen | _run_part(scheduler, watch, part, with_logits)


def most_tokens(scheduler: Scheduler) -> int:
    """In one forward pass. Some back ends size their buffers by it."""
    return scheduler.chunked_prefill_size or scheduler.max_prefill_tokens


def _run_part(
    scheduler: Scheduler, watch: Watch, tokens: Mapping[VisionReq, range], with_logits: bool
) -> dict[VisionReq, Seen]:
    for req, fed in tokens.items():
        assert not req.view.hidden
        cut_row(req, fed.start, scheduler.tree_cache)
        draft = array("q", req.view.draft)
        req.full_untruncated_fill_ids = req.origin_input_ids + req.output_ids + draft
        req.extend_end = req.prefix_len + len(fed)
        req.already_computed = req.prefix_len  # Or the row would count as a cache hit.
    batch = batch_of(scheduler, list(tokens))
    batch.return_logprob = False
    batch.prepare_for_extend()
    resolve_forward_inputs(batch, scheduler.future_map)
    logits = _forward(scheduler, batch, watch, with_logits)

    seen, first = {}, 0
    for req, length in zip(tokens, batch.extend_lens, strict=True):
        rows, first = slice(first, first + length), first + length
        seen[req] = Seen(logits[rows], {layer: q[rows] for layer, q in watch.queries.items()})
        req.full_untruncated_fill_ids = req.origin_input_ids + req.output_ids
    watch.queries.clear()
    return seen


def batch_of(scheduler: Scheduler, reqs: Sequence[Req]) -> ScheduleBatch:
    return ScheduleBatch.init_new(
        list(reqs),
        scheduler.req_to_token_pool,
        scheduler.token_to_kv_pool_allocator,
        scheduler.tree_cache,
        scheduler.model_config,
        scheduler.enable_overlap,
        scheduler.spec_algorithm,
    )


def _forward(
    scheduler: Scheduler, batch: ScheduleBatch, watch: Watch, with_logits: bool
) -> torch.Tensor:
    runner = scheduler.tp_worker.model_runner
    forward_batch = ForwardBatch.init_new(batch, runner, return_hidden_states_before_norm=False)
    with watch.handles:
        hooks.apply(hooks.CHECK_QUERIES + hooks.CHECK_LOGITS * with_logits, watch)
        # A graph's replay would pass the hooks by.
        watch.handles.callback(
            setattr, runner, "prefill_cuda_graph_runner", runner.prefill_cuda_graph_runner
        )
        runner.prefill_cuda_graph_runner = None
        logits = runner.forward(forward_batch).logits_output.next_token_logits
    if scheduler.enable_overlap:
        scheduler._apply_war_barrier()  # Or the next pass could take this one's event for its own.
    return logits if with_logits else logits[:0]


def catch_queries(watch: Watch) -> None:
    def catch(layer: RadixAttention, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        parts = (args[0], kwargs.get("q_rope"))  # Latent attention may pass the rotary part apart.
        heads = [q.reshape(len(q), layer.tp_q_head_num, -1) for q in parts if q is not None]
        watch.queries[layer] = torch.cat(heads, -1)

    for layer in watch.layers:
        watch.handles.enter_context(layer.register_forward_pre_hook(catch, with_kwargs=True))


def keep_every_logit(watch: Watch) -> None:
    """After an extend, SGLang keeps only each request's last row. After a decode it keeps all."""

    def as_decode(_: LogitsProcessor, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*args[:3], LogitsMetadata(ForwardMode.DECODE))

    for head in watch.heads:
        watch.handles.enter_context(head.register_forward_pre_hook(as_decode))
