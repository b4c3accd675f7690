"""The hooks that a new request passes on its way into the queue."""

from collections.abc import Callable
from typing import Any

from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.kv.view import VisionReq, view_of
from radix_ext.policy.option import OptionError
from radix_ext.scheduler.state import state_of
from radix_ext.scheduler.stops import take_over_stops


def create_req(
    create: Callable[..., Req],
    scheduler: Scheduler,
    received: TokenizedGenerateReqInput,
    *args: Any,
    **kwargs: Any,
) -> Req:
    if not VisionReq.is_asked_for(received.sampling_params):
        return create(scheduler, received, *args, **kwargs)
    req = VisionReq(*args, **kwargs)
    req.open_ended = received.sampling_params.max_new_tokens is None
    return req


def open_view(scheduler: Scheduler, req: Req, is_retracted: bool = False) -> None:
    """Runs as the request is queued, when its images have their places in the prompt."""
    if not isinstance(req, VisionReq) or view_of(req) or req.to_finish or req.finished():
        return
    intake = state_of(scheduler.tree_cache).intake
    try:
        req.view = intake.open_view(req)
    except OptionError as error:
        req.set_finish_with_abort(str(error))
        return
    if stops := intake.answer_stops(req):
        take_over_stops(req, stops)
