"""A request's view: which of its tokens its attention reads."""

from array import array
from dataclasses import dataclass

import torch
from sglang.srt.managers.schedule_batch import Req

from radix_ext.kv.context import Context
from radix_ext.kv.reprefill import Reprefill
from radix_ext.policy.option import PolicyName
from radix_ext.policy.report import Event, Tokens
from radix_ext.policy.schedule import Schedule


@dataclass(slots=True)
class View:
    policy: PolicyName
    prompt: Context
    context: Context
    """The prompt, until a re-prefill."""
    layers: Tokens
    schedule: Schedule | None = None
    """None if the view never changes."""
    reprefill: Reprefill | None = None
    applied: int = 0
    """How many of the schedule's events the KV row reflects now."""
    hidden: int = 0
    """How many of the context's image tokens the KV row lacks now."""
    host_copy: list[torch.Tensor] | None = None
    """The images' KV: a tensor for each of the pool's buffers."""
    host_copy_over_limit: bool = False
    recomputing: bool = False
    """A revisit is the cause of the replay that is under way."""
    recomputed_tokens: int = 0

    @property
    def events_ahead(self) -> list[Event]:
        """Decided, and not yet carried out. Only a replay knows of more than one."""
        return self.schedule.events[self.applied :] if self.schedule else []

    def drop_host_copy(self) -> None:
        self.host_copy, self.host_copy_over_limit = None, False


class VisionReq(Req):
    """A request with the `vision` option.

    `origin_input_ids` stays the prompt as it was sent. Everything that indexes the KV row
    (`kv`, `prefix_len`, `extend_end`, the fill ids) counts only the tokens in view.
    """

    view: View | None = None
    """Set when the request is first queued, unless it is refused."""
    open_ended: bool = False
    """The client set no limit on the output."""

    @property
    def step(self) -> int:
        """The output token that the next pass is fed; less while the context is prefilled.

        Counted from the KV, because `output_ids` lags under overlap scheduling.
        """
        assert self.view
        return self.kv.kv_committed_len + self.view.hidden - self.view.context.length_before(0)

    def next_event(self, step: int) -> Event | None:
        """The first event to carry out before the pass fed output token `step`."""
        view = self.view
        if view is None or view.schedule is None:
            return None
        view.schedule.advance(self.output_ids, step)
        events = view.schedule.events
        if view.applied < len(events) and events[view.applied].at <= step:
            return events[view.applied]
        return None

    def refresh_fill_ids(self) -> None:
        """Offer for prefill only the tokens that were computed under the present view."""
        view, event = self.view, self.next_event(len(self.output_ids) - 1)
        if view is None or not (view.applied or event):
            super().refresh_fill_ids()
            return
        context = view.context
        fill_ids = array("q")
        for part in context.text_slices(0, len(context.ids)) if view.hidden else [slice(None)]:
            fill_ids += context.ids[part]
        outputs = self.output_ids[context.first_output : event.at if event else None]
        self.full_untruncated_fill_ids = fill_ids + outputs

    def owned_kv_len(self) -> int:
        # SGLang would cap it at the prompt and the output, which a rebuilt context can exceed.
        if self.view and self.view.applied:
            return self.kv.kv_committed_len
        return super().owned_kv_len()

    def reset_for_retract(self) -> None:
        super().reset_for_retract()
        if self.view and self.view.schedule:
            self._rewind(self.view, self.view.schedule)
        if self.output_ids:
            # The prompt's log-probabilities are in hand, and this index ignores the view.
            self.logprob_start_len = -1

    def _rewind(self, view: View, schedule: Schedule) -> None:
        """Go back to where the KV was begun: the last re-prefill, or else the prompt."""
        last_step = len(self.output_ids) - 1
        schedule.advance(self.output_ids, last_step)
        start = 0
        for count, event in enumerate(schedule.events, 1):
            if event.kind == "reprefill" and event.at <= last_step:
                start = count
        if start:
            assert view.reprefill
            view.recomputing |= start > view.applied
            view.context = view.reprefill.context(self.output_ids, schedule.events[start - 1].at)
        if schedule.events:
            self.skip_radix_cache_insert = bool(start)
        if view.host_copy_over_limit:
            view.drop_host_copy()
        view.applied, view.hidden = start, 0


def view_of(req: Req) -> View | None:
    return req.view if isinstance(req, VisionReq) else None
