"""Orders the queue by priority and by tenants' shares, and lets its head in between chunks."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder, SchedulePolicy
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.policy.shares import fair_order
from radix_ext.scheduler.batch import finish_running_pass, retract, tokens_to_prefill
from radix_ext.scheduler.claims import claims_of, is_ranked, is_rival, outranks, priority_sign
from radix_ext.scheduler.state import state_of


def order_fairly(
    _: None,
    policy: SchedulePolicy,
    waiting: list[Req],
    running_batch: ScheduleBatch | None = None,
    **kwargs: Any,
) -> None:
    """Runs after SGLang's own sort, whose order stands within each tenant."""
    if running_batch is not None and any(map(is_ranked, waiting)):
        scheduler = state_of(policy.tree_cache).scheduler
        running = list(filter(None, (*running_batch.reqs, scheduler.chunked_req)))
        waiting[:] = _in_order(waiting, running, scheduler)


def let_urgent_in(deferred: bool, scheduler: Scheduler, running_batch: ScheduleBatch) -> bool:
    """Neither a long prompt nor the decode steps between prefills hold up an urgent request."""
    if _must_pause(scheduler, running_batch):
        finish_running_pass(scheduler, running_batch)
        # Its chunks so far stay in the tree, where it finds them again.
        retract([scheduler.chunked_req], scheduler, running_batch)
        return False
    if not (deferred and running_batch.reqs):
        return deferred
    return not _is_crowded_out(scheduler.waiting_queue, running_batch.reqs)


def keep_pass_short(
    add_one_req: Callable[..., AddReqResult],
    adder: PrefillAdder,
    req: Req,
    *args: Any,
    **kwargs: Any,
) -> AddReqResult:
    """A first token takes as long as the whole pass, so what was overtaken waits for the next."""
    if adder.can_run_list:
        first, room = adder.can_run_list[0], adder.rem_chunk_tokens
        fills_pass = room is not None and tokens_to_prefill(req) > room
        if outranks(first, req) or (fills_pass and is_rival(first, req)):
            return AddReqResult.OTHER
    return add_one_req(adder, req, *args, **kwargs)


def _is_crowded_out(waiting: list[Req], running: list[Req]) -> bool:
    """Whether a request waits on a batch that is all of lower priority, or mostly one rival's."""
    [(tenant, count)] = Counter(req.cache_salt for req in running).most_common(1)
    crowd = [req for req in running if req.cache_salt == tenant and 2 * count > len(running)]

    def is_crowded_out(req: Req) -> bool:
        if crowd and req.cache_salt != tenant:
            return all(outranks(req, other) or is_rival(req, other) for other in crowd)
        return all(outranks(req, other) for other in running)

    return any(map(is_crowded_out, waiting))


def _in_order(waiting: list[Req], running: list[Req], scheduler: Scheduler) -> list[Req]:
    sign = priority_sign()
    # The client of a retracted request is mid-stream, and its KV may still be in the tree.
    waiting = sorted(waiting, key=lambda req: (-sign * req.priority, not req.retracted_stain))
    if len({req.cache_salt for req in waiting}) == 1:
        return waiting
    order = fair_order(claims_of(waiting, scheduler), claims_of(running, scheduler))
    return [waiting[index] for index in order]


def _must_pause(scheduler: Scheduler, running_batch: ScheduleBatch) -> bool:
    """Whether the prompt that is being prefilled must make way. SGLang chunks one at a time."""
    chunked, waiting = scheduler.chunked_req, scheduler.waiting_queue
    if chunked is None:
        return False
    if any(outranks(req, chunked) for req in waiting):
        return True
    # If it lost its chunks at each pause, another tenant could keep it from ever finishing.
    keeps_chunks = chunked.kv.cache_protected_len > chunked.prefix_len - scheduler.page_size
    if not (keeps_chunks and any(is_rival(req, chunked) for req in waiting)):
        return False
    others = [req for req in waiting if req.cache_salt != chunked.cache_salt]
    return is_rival(_in_order([chunked, *others], running_batch.reqs, scheduler)[0], chunked)
