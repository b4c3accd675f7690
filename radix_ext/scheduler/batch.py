"""What a change of view needs done to the scheduler's running batch."""

from collections.abc import Sequence

import torch
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch, retract_all
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.utils.common import ceil_align, ceil_div

from radix_ext.kv.device import to_device
from radix_ext.kv.view import view_of
from radix_ext.models.mllama import split_lengths
from radix_ext.policy.payoff import Load


def live_reqs(scheduler: Scheduler, running_batch: ScheduleBatch) -> list[Req]:
    return list(
        filter(None, (*running_batch.reqs, scheduler.chunked_req, *scheduler.waiting_queue))
    )


def load_of(scheduler: Scheduler, running_batch: ScheduleBatch) -> Load:
    running = running_batch.reqs
    waiting = scheduler.waiting_queue[: max(scheduler.max_running_requests - len(running), 0)]
    return Load(
        requests=len(running) + len(waiting),
        slots=sum(req.seqlen for req in (*running, *waiting)),
        image_tokens=sum(view.prompt.image_tokens for view in map(view_of, running) if view),
        is_blocked=bool(waiting and running_batch.batch_is_full),
    )


def promised_slots(scheduler: Scheduler, running_batch: ScheduleBatch) -> dict[Req, int]:
    """SGLang prefills a chunked request's next chunk whether or not there is still room for it."""
    req = scheduler.chunked_req
    if req is None:
        return {}
    if view_of(req):
        tokens = len(req.output_ids) - req.step
    else:
        tokens = req.seqlen - req.kv.kv_committed_len
    beside = ceil_align(steps_during_prefill(scheduler, tokens), scheduler.page_size)
    return {req: ceil_align(tokens, scheduler.page_size) + len(running_batch.reqs) * beside}


def tokens_to_prefill(req: Req) -> int:
    """Once SGLang has matched its prefix."""
    return len(req.full_untruncated_fill_ids) - req.prefix_len


def steps_during_prefill(scheduler: Scheduler, tokens: int) -> int:
    """The others go on decoding beside or between a prompt's chunks."""
    chunks = 1 + ceil_div(tokens, scheduler.chunked_prefill_size or scheduler.max_req_len)
    return chunks * (scheduler.is_mixed_chunk + scheduler.prefill_decode_interval)


def finish_running_pass(scheduler: Scheduler, running_batch: ScheduleBatch) -> None:
    """Wait for the tokens in flight. Requests that they finish leave the batch."""
    if scheduler.enable_overlap and scheduler.last_batch:
        scheduler.process_batch_result(*scheduler.result_queue.popleft())
        scheduler.last_batch = None
        running_batch.filter_batch()
        running_batch.batch_is_full = False
    scheduler.schedule_stream.wait_stream(scheduler.forward_stream)


def retract(reqs: Sequence[Req], scheduler: Scheduler, running_batch: ScheduleBatch) -> None:
    """Call `finish_running_pass` first: only the old view can produce the token in flight."""
    retract_all(
        reqs=reqs,
        req_to_token_pool=scheduler.req_to_token_pool,
        token_to_kv_pool_allocator=scheduler.token_to_kv_pool_allocator,
        tree_cache=scheduler.tree_cache,
        hisparse_coordinator=None,
    )
    running_batch.filter_batch(reqs_to_exclude=reqs)
    if scheduler.chunked_req in reqs:
        scheduler.chunked_req = None
    for req in reqs:
        req.time_stats.set_wait_queue_entry_time()
    # Their clients are mid-stream, so they go before requests that have not begun.
    scheduler.waiting_queue[:0] = reqs


def refresh_lengths(batch: ScheduleBatch) -> None:
    """After rows have changed. Binds new tensors: the running pass may still read the old ones."""
    batch.batch_is_full = False
    if batch.is_empty():
        return
    lengths = [req.kv.kv_committed_len for req in batch.reqs]
    batch.seq_lens_cpu = torch.tensor(lengths)
    batch.seq_lens = to_device(batch.seq_lens_cpu, batch.device)
    batch.orig_seq_lens = batch.seq_lens.int()
    batch.seq_lens_sum = None
    if batch.model_config.is_encoder_decoder:
        split_lengths(batch)
