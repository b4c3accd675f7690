"""Admits requests on a forecast that knows of releases and revisits.

SGLang reserves a share of each request's `max_new_tokens`. That is too much while images are about
to leave, and too little once they have: a request that ends then frees no image.
"""

import sys
from collections.abc import Callable, Sequence

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.schedule_policy import AddReqResult, PrefillAdder
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.kv.context import Context
from radix_ext.kv.image_keys import images_of
from radix_ext.kv.view import View, view_of
from radix_ext.policy.forecast import Outlook, slots_to_reserve
from radix_ext.scheduler.batch import load_of, steps_during_prefill, tokens_to_prefill
from radix_ext.scheduler.intake import prompt_of
from radix_ext.scheduler.state import state_of

_LAG_STEPS = 2
"""Under overlap scheduling, slots come back this much after the step that frees them."""


def _spare_slots(adder: PrefillAdder, req: Req, running: Sequence[Req]) -> float:
    """What SGLang reserves for the batch with `req` in it, less what the forecast does."""
    joining = [*adder.can_run_list, req]
    state = state_of(adder.tree_cache)
    scheduler = state.scheduler
    views = [view for view in map(view_of, (*running, *joining)) if view]
    pays = any(view.pacing for view in views) and state.intake.payoff.pays(
        load_of(scheduler, adder.running_batch)
    )
    if not any(_absences(view, 0, pays) for view in views):
        return 0
    outlooks = [_outlook(scheduler, each, pays) for each in running if not each.finished()]
    outlooks += [_outlook(scheduler, each, pays, joining=True) for each in joining]
    reserved = sum(map(adder._get_running_request_total_token_offset, running))
    reserved += sum(map(adder._swa_new_tokens, joining))  # What is left of the limit, clipped.
    pages = len(outlooks) * adder.page_size  # Each rounds up.
    return reserved - slots_to_reserve(outlooks, state.answer_lengths) - pages


def _outlook(scheduler: Scheduler, req: Req, pays: bool, joining: bool = False) -> Outlook:
    view, sampling, age = view_of(req), req.sampling_params, len(req.output_ids)
    context = view.context if view else prompt_of(req)
    delay = _LAG_STEPS
    if joining:
        delay += steps_during_prefill(scheduler, req.seqlen - req.prefix_len)
    owner = req.rid if scheduler.tree_cache.disable else None  # With no tree, none is shared.
    outlook = Outlook(
        age,
        steps_left=sampling.max_new_tokens - age + delay,
        may_stop=not sampling.ignore_eos,
        own_slots=0 if joining else _own_text_slots(req, context),
        images={(owner, key): tokens for key, tokens in images_of(req, context).items()},
    )
    if not (view and (view.schedule or view.pacing)):
        return outlook
    learned = state_of(scheduler.tree_cache).look_share
    in_view, absences = not view.hidden, []
    for away in _absences(view, age, pays):
        start = away.start + delay if in_view or away.start else 0
        absences.append(range(start, max(away.stop - _LAG_STEPS, start)))
    return outlook._replace(
        in_view=in_view,
        absences=absences,
        look_share=view.schedule.look_share if view.schedule else learned.value,
        glimpse=view.glimpse_tokens,
        is_checked=bool(view.pacing and absences),
        copied=context.tokens.text - context.image_spans[0].start,
    )


def _own_text_slots(req: Req, context: Context) -> int:
    shared, view = req.kv.cache_protected_len, view_of(req)
    images = 0 if view and view.hidden else context.image_tokens - context.images_before(shared)
    return req.kv.kv_allocated_len - shared - images


def _absences(view: View, age: int, checks_pay: bool) -> list[range]:
    """In steps from now."""
    pacing = view.pacing
    if pacing and (pacing.rules.forced or checks_pay):
        return [range(max((pacing.leaves_at or 0) - age, 0), sys.maxsize)]
    return view.schedule.absences() if view.schedule else []


def forecast_margin(
    adder: PrefillAdder, req: Req, running: Sequence[Req], has_chunked_req: bool, freed: int = 0
) -> float:
    """The slots to add to SGLang's budget for `req`, beside `running` and with `freed` more."""
    # An idle engine takes what fits. SGLang's reserve is what keeps a second chunked request out.
    busy = adder.can_run_list or running
    fits_now = tokens_to_prefill(req) < adder.memory_budget.remaining_current + freed
    spare = _spare_slots(adder, req, running) if busy and fits_now else 0
    return min(spare, 0) if has_chunked_req else spare


def admit_on_forecast(
    add_one_req: Callable[..., AddReqResult],
    adder: PrefillAdder,
    req: Req,
    has_chunked_req: bool,
    truncation_align_size: int | None,
) -> AddReqResult:
    budget = adder.memory_budget
    spare = forecast_margin(adder, req, adder.running_batch.reqs, has_chunked_req)
    budget.total_offset -= spare
    try:
        return add_one_req(adder, req, has_chunked_req, truncation_align_size)
    finally:
        budget.total_offset += spare
