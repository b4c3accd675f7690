"""Carries out the events that schedules have decided, once in each scheduler step.

A row is changed in place where that is possible. Otherwise, and for every re-prefill, the request
is retracted, and `replay` builds its row anew.
"""

import logging

from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.checks.glimpses import choose_first_glimpses
from radix_ext.kv.host_memory import drop_spent_copy, keep_copy
from radix_ext.kv.rows import change_rows
from radix_ext.kv.view import VisionReq, view_of
from radix_ext.policy.report import Event
from radix_ext.scheduler.batch import (
    finish_running_pass,
    live_reqs,
    promised_slots,
    refresh_lengths,
    retract,
)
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
    failed = []
    if unchosen := [req for req in due if req.view.lacks_glimpse]:
        finish_running_pass(scheduler, running_batch)
        due = {req: event for req, event in due.items() if not req.finished()}
        failed = choose_glimpses([req for req in unchosen if req in due], scheduler, running_batch)

    tree, state = scheduler.tree_cache, state_of(scheduler.tree_cache)
    withdrawn = {
        req: event.kind == "withdraw"
        for req, event in due.items()
        if event.kind != "reprefill" and req not in failed
    }
    for req in filter(withdrawn.get, withdrawn):
        keep_copy(req, live_reqs(scheduler, running_batch), tree, state.host_limit)
    failed += change_rows(withdrawn, tree, promised_slots(scheduler, running_batch))
    state.recent_hits.refresh(tree)

    rebuilds = {}
    for req, event in due.items():
        if event.kind == "reprefill" or req in failed:
            rebuilds[req] = event
            continue
        req.view.applied += 1
        if event.kind == "restore":
            drop_spent_copy(req.view)
    if rebuilds:
        _rebuild(rebuilds, scheduler, running_batch)
    refresh_lengths(running_batch)


def choose_glimpses(
    reqs: list[VisionReq], scheduler: Scheduler, running_batch: ScheduleBatch
) -> list[VisionReq]:
    """For a first withdrawal, with no pass running. Returns the requests that found no room."""
    tree = scheduler.tree_cache
    promised = promised_slots(scheduler, running_batch)
    failed = change_rows(dict.fromkeys(reqs, False), tree, promised)
    if ready := [req for req in reqs if req not in failed]:
        choose_first_glimpses(scheduler, state_of(tree).watch, ready)
    return failed


def _due_event(req: VisionReq) -> Event | None:
    if not ((view := view_of(req)) and view.schedule):
        return None
    step = req.step
    event = req.next_event(step)
    # The last token is never fed, so there is no pass to change the view for.
    if event is None or step + 1 >= req.sampling_params.max_new_tokens:
        return None
    assert event.at == step, f"{req.rid} is at step {step}, and has missed {event}"
    return event


def _rebuild(
    events: dict[VisionReq, Event], scheduler: Scheduler, running_batch: ScheduleBatch
) -> None:
    finish_running_pass(scheduler, running_batch)
    reqs = [req for req in events if not req.finished()]
    retract(reqs, scheduler, running_batch)
    for req in reqs:
        kind = events[req].kind
        req.view.recomputing |= kind == "restore"
        if kind == "reprefill":
            req.retraction_count -= 1
        else:
            logger.info("Retracted %s to %s its image.", req.rid, kind)
