"""Carries out the events that are due, once in each scheduler step.

A row is changed in place where that is possible. Otherwise, and for every re-prefill, the request
is retracted, and `replay` builds its row anew.
"""

import logging

import torch
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch, retract_all
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.utils.common import ceil_align, ceil_div

from radix_ext.kv.device import to_device
from radix_ext.kv.host_copies import drop_spent_copy, keep_copy
from radix_ext.kv.rows import flip_views
from radix_ext.kv.view import VisionReq
from radix_ext.models.mllama import split_lengths
from radix_ext.policy.report import Event
from radix_ext.scheduler.state import state_of

logger = logging.getLogger(__name__)


def change_views(scheduler: Scheduler, running_batch: ScheduleBatch) -> None:
    """Runs at the one point that every step passes with its batch complete and nothing allocated.

    So freed slots are offered at once, and mixed chunks cannot slip past.
    """
    running = (*running_batch.reqs, scheduler.chunked_req)
    due = {req: event for req in running if (event := _due_event(req))}
    if not due:
        return

    # The running pass may still be writing the KV to be copied, or reading slots to be reused.
    scheduler.schedule_stream.wait_stream(scheduler.forward_stream)
    tree, live = scheduler.tree_cache, (*running, *scheduler.waiting_queue)
    for req, event in due.items():
        if event.kind == "withdraw":
            keep_copy(req, live, tree, state_of(tree).host_limit)
    flips = [req for req, event in due.items() if event.kind != "reprefill"]
    failed = flip_views(flips, tree, _promised_slots(scheduler, running_batch))
    state_of(tree).recent_hits.refresh(tree)

    rebuilds = {}
    for req, event in due.items():
        if event.kind == "reprefill" or req in failed:
            rebuilds[req] = event
            continue
        req.view.applied += 1
        if event.kind == "restore":
            drop_spent_copy(req.view)
    if rebuilds:
        _retract(rebuilds, scheduler, running_batch)
    _refresh_lengths(running_batch)
    running_batch.batch_is_full = False


def _due_event(req: object) -> Event | None:
    if not isinstance(req, VisionReq) or req.view is None or req.view.schedule is None:
        return None
    step = req.step
    event = req.next_event(step)
    # The last token is never fed, so there is no pass to change the view for.
    if event is None or step + 1 >= req.sampling_params.max_new_tokens:
        return None
    assert event.at == step, f"{req.rid} is at step {step}, and has missed {event}"
    return event


def _promised_slots(scheduler: Scheduler, running_batch: ScheduleBatch) -> dict[Req, int]:
    """SGLang prefills a chunked request's next chunk whether or not there is still room for it."""
    req = scheduler.chunked_req
    if req is None:
        return {}
    if isinstance(req, VisionReq) and req.view:
        tokens = len(req.output_ids) - req.step
    else:
        tokens = req.seqlen - req.kv.kv_committed_len
    beside = ceil_align(steps_during_prefill(scheduler, tokens), scheduler.page_size)
    return {req: ceil_align(tokens, scheduler.page_size) + len(running_batch.reqs) * beside}


def steps_during_prefill(scheduler: Scheduler, tokens: int) -> int:
    """The others go on decoding beside or between a prompt's chunks."""
    chunks = 1 + ceil_div(tokens, scheduler.chunked_prefill_size or scheduler.max_req_len)
    return chunks * (scheduler.is_mixed_chunk + scheduler.prefill_decode_interval)


def _retract(
    events: dict[VisionReq, Event], scheduler: Scheduler, running_batch: ScheduleBatch
) -> None:
    _finish_running_pass(scheduler)
    reqs = [req for req in events if not req.finished()]
    retract_all(
        reqs=reqs,
        req_to_token_pool=scheduler.req_to_token_pool,
        token_to_kv_pool_allocator=scheduler.token_to_kv_pool_allocator,
        tree_cache=scheduler.tree_cache,
        hisparse_coordinator=None,
    )
    running_batch.filter_batch(reqs_to_exclude=reqs)
    if scheduler.chunked_req in events:
        scheduler.chunked_req = None
    for req in reqs:
        assert req.view
        kind = events[req].kind
        req.view.recomputing |= kind == "restore"
        if kind == "reprefill":
            req.retraction_count -= 1
        else:
            logger.info("Retracted %s to %s its image.", req.rid, kind)
        req.time_stats.set_wait_queue_entry_time()
    # Their clients are mid-stream, so they go before requests that have not begun.
    scheduler.waiting_queue[:0] = reqs


def _finish_running_pass(scheduler: Scheduler) -> None:
    """Retraction would drop the token in flight, which only the old view can produce."""
    if scheduler.enable_overlap and scheduler.last_batch:
        scheduler.process_batch_result(*scheduler.result_queue.popleft())
        scheduler.last_batch = None


def _refresh_lengths(batch: ScheduleBatch) -> None:
    """Bind new tensors: the running pass may still read the old ones."""
    if batch.is_empty():
        return
    lengths = [req.kv.kv_committed_len for req in batch.reqs]
    batch.seq_lens_cpu = torch.tensor(lengths)
    batch.seq_lens = to_device(batch.seq_lens_cpu, batch.device)
    batch.orig_seq_lens = batch.seq_lens.int()
    batch.seq_lens_sum = None
    if batch.model_config.is_encoder_decoder:
        split_lengths(batch)
