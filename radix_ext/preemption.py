"""Lets a request of higher priority take KV slots from running ones."""

from collections.abc import Callable
from typing import Any

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder
from sglang.srt.runtime_context import get_schedule

from radix_ext.view import VisionReq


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


def _victim(adder: PrefillAdder, req: Req) -> Req | None:
    """Of the running requests with the lowest priority, the one that has written least."""
    schedule = get_schedule()
    preempts = schedule.enable_priority_scheduling and not schedule.disable_priority_preemption
    if not (preempts and isinstance(req, VisionReq)):
        return None
    sign = -1 if schedule.schedule_low_priority_values_first else 1
    highest = sign * req.priority - schedule.priority_scheduling_preemption_threshold
    lower = [
        r for r in adder.running_batch.reqs if sign * r.priority < highest and not r.finished()
    ]
    return min(lower, key=lambda r: (sign * r.priority, len(r.output_ids)), default=None)
