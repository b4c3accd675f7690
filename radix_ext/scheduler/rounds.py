"""Decides, in each step, which drafts are checked and which checked requests start to draft.

Checks happen in rounds, between two of SGLang's passes. A round waits for the running pass, so a
large batch has one only every few steps. It checks a few requests, so few images are back at once.
"""

import time
from collections.abc import Sequence

from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.checks.passes import most_tokens
from radix_ext.kv.rows import tree_has_image
from radix_ext.kv.view import VisionReq, view_of
from radix_ext.policy.pacing import LONGEST_PAUSE
from radix_ext.scheduler.batch import finish_running_pass, refresh_lengths
from radix_ext.scheduler.checking import CHECKS_A_PASS, Round
from radix_ext.scheduler.state import state_of

_REQUESTS_A_STEP_BETWEEN = 32
_MOST_STEPS_BETWEEN = 8
_MOST_STEPS_LATE = 32
_FETCH_STEPS_AHEAD = 12


def check_drafts(scheduler: Scheduler, running_batch: ScheduleBatch) -> None:
    """Runs where `change_views` does."""
    state = state_of(scheduler.tree_cache)
    paced = [req for req in running_batch.reqs if (view := view_of(req)) and view.pacing]
    if paced:
        _run_round(scheduler, running_batch, paced)
        paced = [req for req in paced if req.view.is_drafting and not req.finished()]
        _fetch_ahead(scheduler, paced)
    # A mixed pass would hand drafted tokens to the code that finishes a prefill.
    scheduler.is_mixed_chunk = state.mixes_chunks and not paced


def _run_round(
    scheduler: Scheduler, running_batch: ScheduleBatch, paced: Sequence[VisionReq]
) -> None:
    drafting = sorted((req for req in paced if req.view.is_drafting), key=_steps_to_check)
    between = min(1 + len(drafting) // _REQUESTS_A_STEP_BETWEEN, _MOST_STEPS_BETWEEN)
    now = _shared_clock(scheduler) if any(req.stream for req in paced) else 0
    urgent = [req for req in drafting if _cannot_wait(req, now, most_tokens(scheduler))]
    leaving = [req for req in paced if req.step >= _leaves_at(req)]
    on_time = any(req.pacing.leaves_for == "after" for req in leaving)
    if scheduler.forward_ct % between and not (urgent or on_time):
        return

    ready = [req for req in drafting if _steps_to_check(req) <= 0 and req not in urgent]
    ready = ready[: -len(urgent) % CHECKS_A_PASS if urgent else CHECKS_A_PASS]
    if not (urgent or ready or leaving):
        return
    this_round = Round(scheduler, running_batch, now)
    leaving = this_round.worth_withdrawing(leaving)
    if urgent or ready or leaving:
        finish_running_pass(scheduler, running_batch)
        this_round.withdraw(leaving)
        this_round.check(urgent, ready)
        refresh_lengths(running_batch)


def _leaves_at(req: VisionReq) -> float:
    step = req.pacing.leaves_at
    return float("inf") if step is None else step


def _drafted(req: VisionReq) -> int:
    """With the token in flight."""
    return req.step + 1 - len(req.output_ids)


def _steps_to_check(req: VisionReq) -> int:
    return req.pacing.block - _drafted(req)


def _cannot_wait(req: VisionReq, now: float, pass_tokens: int) -> bool:
    view = req.view
    return (
        view.draft_has_ended
        or req.tokens_left <= 1  # The check writes the last.
        or _steps_to_check(req) <= -_MOST_STEPS_LATE
        or _drafted(req) >= max(pass_tokens - 1, 1)
        or (req.stream and _drafted(req) > 0 and now - view.draft_began >= LONGEST_PAUSE)
    )


def _shared_clock(scheduler: Scheduler) -> float:
    """Tensor-parallel ranks must decide alike."""
    return scheduler.tp_group.broadcast_object(time.monotonic())


def _fetch_ahead(scheduler: Scheduler, drafting: Sequence[Req]) -> None:
    """Start the copies from the host for the next checks. No decision depends on them."""
    room = state_of(scheduler.tree_cache).fetch_limit
    if not room:
        return
    room -= sum(copy.nbytes for copy in {req.view.host_copy for req in drafting} if copy.is_fetched)
    for req in sorted(drafting, key=_steps_to_check):
        copy = req.view.host_copy
        if _steps_to_check(req) > _FETCH_STEPS_AHEAD or (
            not copy.is_fetched and copy.nbytes > room
        ):
            return
        if not (copy.is_fetched or tree_has_image(req, scheduler.tree_cache)):
            copy.fetch()
            room -= copy.nbytes
