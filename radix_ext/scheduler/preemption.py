"""Lets a request of higher priority go first, and take KV slots from running ones."""

from collections.abc import Callable
from typing import Any

from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.runtime_context import get_schedule

from radix_ext.kv.view import VisionReq


def preempt_for_slots(
    add_one_req: Callable[..., AddReqResult],
    adder: PrefillAdder,
    req: Req,
    *args: Any,
    **kwargs: Any,
) -> AddReqResult:
    """SGLang preempts only at its limit of running requests, and never for a full pool."""
    while True:
        result = add_one_req(adder, req, *args, **kwargs)
        refused = result == AddReqResult.NO_TOKEN and req not in adder.can_run_list[-1:]
        if not (refused and (victim := _victim(adder, req))):
            return result
        # One at a time: SGLang's own choice counts a victim's reserve, and not the KV it holds.
        batch = adder.running_batch
        adder.memory_budget.total_offset -= adder._get_running_request_total_token_offset(victim)
        with adder._lock_node(req.last_node):  # A release evicts, and `req` has matched a prefix.
            batch.release_req(batch.reqs.index(victim), len(batch.reqs) - 1)
        batch.filter_batch(reqs_to_exclude=[victim])
        adder.preempt_list.append(victim)


def prefill_at_once(deferred: bool, scheduler: Scheduler, running_batch: ScheduleBatch) -> bool:
    """The decode steps between prefills do not hold up a request of higher priority."""
    if not (deferred and running_batch.reqs):
        return deferred
    waiting, running = scheduler.waiting_queue, running_batch.reqs
    return not any(all(_outranks(req, other) for other in running) for req in waiting)


def _victim(adder: PrefillAdder, req: Req) -> Req | None:
    """Of the running requests that `req` outranks, the one that has written least."""
    if get_schedule().disable_priority_preemption:
        return None
    lower = [r for r in adder.running_batch.reqs if _outranks(req, r) and not r.finished()]
    return min(lower, key=lambda r: len(r.output_ids), default=None)


def _outranks(req: Req, other: Req) -> bool:
    schedule = get_schedule()
    if not (schedule.enable_priority_scheduling and isinstance(req, VisionReq)):
        return False
    sign = -1 if schedule.schedule_low_priority_values_first else 1
    return (
        sign * (req.priority - other.priority) > schedule.priority_scheduling_preemption_threshold
    )
