"""Lets a request take a place and KV slots from running ones, by priority or as its fair share."""

from collections.abc import Callable, Sequence

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder
from sglang.srt.runtime_context import get_schedule

from radix_ext.policy.shares import fair_victims
from radix_ext.scheduler.admission import forecast_margin
from radix_ext.scheduler.batch import tokens_to_prefill
from radix_ext.scheduler.claims import claims_of, is_ranked, is_rival, outranks
from radix_ext.scheduler.state import state_of


def preempt_later(preempt: Callable[..., bool], adder: PrefillAdder, req: Req) -> bool:
    """Called at the limit of running requests. `preempt_for_room` acts, once it knows the prefix.

    SGLang's own choice knows no tenants, and counts a victim's reserve but not the KV it holds.
    """
    return bool(_victims(adder, req)) if is_ranked(req) else preempt(adder, req)


def preempt_for_room(
    add_one_req: Callable[..., AddReqResult],
    adder: PrefillAdder,
    req: Req,
    has_chunked_req: bool,
    truncation_align_size: int | None,
) -> AddReqResult:
    """Retracts one victim at a time until `req` fits, and none if all of them would not do."""

    def add() -> AddReqResult:
        return add_one_req(adder, req, has_chunked_req, truncation_align_size)

    lacks_place = is_ranked(req) and adder.running_batch.batch_is_full
    result = AddReqResult.NO_TOKEN if lacks_place else add()
    if not _lacks_slots(result, adder, req):
        return result
    victims = _victims(adder, req)
    if victims and _would_fit(adder, req, victims, has_chunked_req):
        for victim in victims:
            _retract(adder, req, victim)
            if not _lacks_slots(result := add(), adder, req):
                break
    return result


def _lacks_slots(result: AddReqResult, adder: PrefillAdder, req: Req) -> bool:
    return result == AddReqResult.NO_TOKEN and req not in adder.can_run_list[-1:]


def _victims(adder: PrefillAdder, req: Req) -> list[Req]:
    """First those that `req` outranks, and then its rivals. Who has written least loses least."""
    if get_schedule().disable_priority_preemption or not is_ranked(req):
        return []
    running = [other for other in adder.running_batch.reqs if not other.finished()]
    victims = [other for other in running if outranks(req, other)]
    victims.sort(key=lambda other: len(other.output_ids))
    if any(is_rival(req, other) for other in running):
        scheduler = state_of(adder.tree_cache).scheduler
        claim, *joining = claims_of([req, *adder.can_run_list], scheduler)
        victims += [running[i] for i in fair_victims(claim, claims_of(running, scheduler), joining)]
    return victims


def _would_fit(
    adder: PrefillAdder, req: Req, victims: Sequence[Req], has_chunked_req: bool
) -> bool:
    """SGLang's test for admission, as it would come out with all the victims gone."""
    leaving = set(victims)
    staying = [other for other in adder.running_batch.reqs if other not in leaving]
    with adder._lock_node(req.last_node):
        freed = _slots_held_only_by(victims, adder)
        room = adder.memory_budget.remaining_total + freed
    room += sum(map(adder._get_running_request_total_token_offset, victims))
    room += forecast_margin(adder, req, staying, has_chunked_req, freed)
    return tokens_to_prefill(req) + adder._swa_new_tokens(req) + adder.page_size < room


def _slots_held_only_by(reqs: Sequence[Req], adder: PrefillAdder) -> int:
    """Requests share nodes, so the tree is asked what it could evict without their locks."""
    tree, budget = adder.tree_cache, adder.memory_budget
    locking, before = [req for req in reqs if req.lock], budget.remaining_current
    for req in locking:
        tree.unlock(req.lock)
    shared = budget.remaining_current - before
    for req in locking:
        req.lock = tree.lock(req.lock.node)
    own = (req.kv.kv_allocated_len - req.kv.cache_protected_len for req in reqs)
    return shared + sum(map(adder.ceil_paged_tokens, own))


def _retract(adder: PrefillAdder, req: Req, victim: Req) -> None:
    batch = adder.running_batch
    adder.memory_budget.total_offset -= adder._get_running_request_total_token_offset(victim)
    with adder._lock_node(req.last_node):  # A release evicts, and `req` has matched a prefix.
        batch.release_req(batch.reqs.index(victim), len(batch.reqs) - 1)
    batch.filter_batch(reqs_to_exclude=[victim])
    batch.batch_is_full = False
    adder.preempt_list.append(victim)
