"""Rebuilds a retracted request's KV under the views that first computed it.

One prefill would show the image to tokens that never saw it. So the request is prefilled as a
chunked one, with a chunk that ends at each event. `step` then carries out the event, as it would
for a decoding request, and the next chunk goes on under the new view.
"""

import sys
from collections.abc import Callable

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder

from radix_ext.kv.view import VisionReq, view_of


def add_first_chunk(
    add_one_req: Callable[..., AddReqResult],
    adder: PrefillAdder,
    req: Req,
    has_chunked_req: bool,
    truncation_align_size: int | None,
) -> AddReqResult:
    if isinstance(req, VisionReq) and req.is_retracted:
        if has_chunked_req and _withheld_tokens(req):
            return AddReqResult.OTHER  # The scheduler tracks one chunked request.
        adder.memory_budget.total_offset += _withheld_tokens(req) + _room_to_withdraw(req, adder)

    result = add_one_req(adder, req, has_chunked_req, truncation_align_size)
    _count_recomputed(req, adder)
    if req in adder.can_run_list[-1:] and _withheld_tokens(req):
        adder.new_chunked_req = req
        return AddReqResult.OTHER
    return result


def add_next_chunk(
    add_chunked_req: Callable[[PrefillAdder, Req], Req | None], adder: PrefillAdder, req: Req
) -> Req | None:
    if adder.rem_chunk_tokens is None:  # Chunked prefill is off, so this is a replay.
        adder.rem_chunk_tokens = sys.maxsize
    unfinished = add_chunked_req(adder, req)
    _count_recomputed(req, adder)
    if not _withheld_tokens(req):
        return unfinished
    adder.rem_chunk_tokens = 0  # Or the budget left over would start a second chunked request.
    return req


def _withheld_tokens(req: Req) -> int:
    """Output tokens that must wait for the next event."""
    if not isinstance(req, VisionReq):
        return 0
    event = req.next_event(len(req.output_ids) - 1)
    return len(req.output_ids) - event.at if event else 0


def _count_recomputed(req: Req, adder: PrefillAdder) -> None:
    view = view_of(req)
    if view and view.recomputing and req in adder.can_run_list[-1:]:
        view.recomputed_tokens += req.extend_len
        unfilled = len(req.full_untruncated_fill_ids) - req.extend_end
        view.recomputing = bool(unfilled or _withheld_tokens(req))


def _room_to_withdraw(req: VisionReq, adder: PrefillAdder) -> int:
    """Slots for the request's own copy of its text, should another request hold the image.

    Without them it would be admitted only to be retracted again, step after step.
    """
    if adder.running_batch.is_empty() or not req.next_event(len(req.output_ids)):
        return 0
    leaving = req.view.context.image_tokens - req.view.glimpse_tokens
    return len(req.full_untruncated_fill_ids) - leaving + adder.page_size
