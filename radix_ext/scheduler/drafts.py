"""Keeps drafted tokens out of a request's output, until a check commits them.

SGLang streams, stops and counts by `output_ids` alone, so nothing unchecked can leave the engine.
"""

from collections.abc import Callable
from typing import Any

import torch
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.managers.scheduler_components.batch_result_processor import (
    SchedulerBatchResultProcessor,
)
from sglang.srt.managers.utils import GenerationBatchResult

from radix_ext.checks.verdicts import Verdict
from radix_ext.kv.device import to_device
from radix_ext.kv.rows import cut_row
from radix_ext.kv.view import VisionReq, view_of
from radix_ext.patches.penalties import set_history
from radix_ext.policy.report import Block
from radix_ext.scheduler.state import state_of


def divert_to_drafts(
    outputs: tuple[list[list[int]], Any],
    processor: SchedulerBatchResultProcessor,
    *,
    batch: ScheduleBatch,
    **kwargs: Any,
) -> None:
    """Runs on a decode pass's tokens. A drafting request gets none, as if all were rejected."""
    for req, tokens in zip(batch.reqs, outputs[0], strict=False):
        view = view_of(req)
        if not (view and view.is_drafting):
            continue
        if not (view.draft_has_ended or req.finished()):
            view.draft += processor._accept_grammar_tokens(req, tokens) if req.grammar else tokens
            view.draft_has_ended = req.would_stop_at(tokens[0])
        tokens.clear()


def penalise_token_in_flight(cumulate: Callable[..., None], batch: ScheduleBatch) -> None:
    """SGLang counts the last of `output_ids`. That lags under overlap, and is never a draft's."""
    state = state_of(batch.tree_cache)
    scheduler = state.scheduler
    lags = scheduler.enable_overlap and scheduler.spec_algorithm.is_none()
    if state.intake.refusal and not lags:
        return cumulate(batch)
    scheduler.schedule_stream.wait_stream(scheduler.forward_stream)
    fed = scheduler.future_map.output_tokens_buf[batch.req_pool_indices[: len(batch.reqs)]]
    return batch.sampling_info.penalizer_orchestrator.cumulate_output_tokens(fed.long())


def commit(
    req: VisionReq, verdict: Verdict, scheduler: Scheduler, running_batch: ScheduleBatch
) -> Block:
    """Replace the draft by the verdict's tokens, one at a time, as decode passes would add them.

    The row must hold the check's KV. It is released if the request finishes.
    """
    view, processor = req.view, scheduler.batch_result_processor
    at, drafted = len(req.output_ids) - 1, len(view.draft)
    req.drop_draft()
    for row, token in enumerate(verdict.tokens):
        req.output_ids.append(token)
        processor._maybe_update_reasoning_tokens(req, [token])
        req.update_finish_state()
        if verdict.logprobs:
            processor._apply_decode_logprobs(
                req=req,
                i=row,
                batch=running_batch,
                next_token_id=[token],
                next_token_logprobs=verdict.logprobs.next_token_logprobs,
                logits_output=verdict.logprobs,
            )
        if req.grammar:
            processor._accept_grammar_tokens(req, token)
            req.grammar.finished = req.finished()
        if req.finished():
            break

    committed = len(req.output_ids) - 1 - at
    block = Block(at, drafted, committed, verdict.rejected and committed == len(verdict.tokens))
    view.blocks.append(block)
    cut_row(req, at + committed, scheduler.tree_cache)
    req.mark_row_exact()
    if req.finished():
        result = GenerationBatchResult()
        processor._handle_finish_state_updated_req(req, ScheduleBatch([req]), result, 0, None)
    else:
        _feed_last_token(req, scheduler, running_batch)
    return block


def _feed_last_token(req: VisionReq, scheduler: Scheduler, running_batch: ScheduleBatch) -> None:
    """Have the next decode pass go on from the output, and not from the draft."""
    pair = torch.tensor([[req.kv.req_pool_idx], [req.output_ids[-1]]])
    scheduler.future_map.stash_bonus_tokens(*to_device(pair, running_batch.device))
    penalties = running_batch.sampling_info.penalizer_orchestrator
    set_history(penalties, running_batch.reqs.index(req), req.output_ids[:-1])
