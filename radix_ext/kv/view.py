"""A request's view: which of its tokens its attention reads."""

from array import array
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.sampling.sampling_params import SamplingParams

from radix_ext.kv.context import Context
from radix_ext.kv.host_copy import HostCopy
from radix_ext.kv.reprefill import Reprefill
from radix_ext.policy.option import PolicyName
from radix_ext.policy.pacing import Pacing
from radix_ext.policy.report import Block, Event, Tokens
from radix_ext.policy.schedule import Schedule


@dataclass(slots=True)
class View:
    policy: PolicyName
    prompt: Context
    context: Context
    """The prompt, until a re-prefill."""
    layers: Tokens
    seed: int
    """The client's, or else a random one."""
    schedule: Schedule | None = None
    """Decides the events of `mvw` and `tvc`."""
    pacing: Pacing | None = None
    """Decides those of `checked`. With neither, the view never changes."""
    reprefill: Reprefill | None = None
    applied: int = 0
    """How many of the schedule's events the KV row reflects now."""
    hidden: int = 0
    """How many of the context's image tokens the KV row lacks now."""
    glimpse_tokens: int = 0
    glimpse: NDArray[np.int64] = field(default_factory=lambda: np.arange(0))
    """Which of the image tokens stay in view. It changes only while all of them are."""
    attention: NDArray[np.float32] | float = 0
    """What each image token has drawn lately."""
    host_copy: HostCopy | None = None
    host_copy_over_limit: bool = False
    recomputing: bool = False
    """A revisit is the cause of the replay that is under way."""
    recomputed_tokens: int = 0

    draft: list[int] = field(default_factory=list)
    """The unchecked tokens that follow the output. The request's grammar has accepted them."""
    draft_has_ended: bool = False
    draft_began: float = 0
    saved_state: object = None
    """A hybrid model's recurrent state from before the draft."""
    blocks: list[Block] = field(default_factory=list)
    reject_at: frozenset[int] = frozenset()
    """Output tokens that a check rejects whatever they are. Benchmarks replay rejections so."""

    @property
    def is_drafting(self) -> bool:
        return self.pacing is not None and self.hidden > 0

    @property
    def lacks_glimpse(self) -> bool:
        return len(self.glimpse) < self.glimpse_tokens

    @property
    def events_ahead(self) -> list[Event]:
        """Decided, and not yet carried out. Only a replay knows of more than one."""
        return self.schedule.events[self.applied :] if self.schedule else []

    def tokens_in_row(self, length: int, withdrawn: bool) -> NDArray[np.int64]:
        """Which of the first `length` tokens, context and output together, a row holds."""
        held = np.ones(length, bool)
        if withdrawn:
            held[np.delete(self.context.image_indices, self.glimpse)] = False
        return held.nonzero()[0]

    def drop_host_copy(self) -> None:
        if self.host_copy:
            self.host_copy.drop_fetched()
        self.host_copy, self.host_copy_over_limit = None, False


class VisionReq(Req):
    """A request with the `vision` option.

    `origin_input_ids` stays the prompt as it was sent. Everything that indexes the KV row
    (`kv`, `prefix_len`, `extend_end`, the fill ids) counts only the tokens in view.
    """

    view: View
    """Set when the request is first queued, unless it is refused. If in doubt, use `view_of`."""
    open_ended: bool = False
    """The client set no limit on the output."""

    @staticmethod
    def is_asked_for(sampling: SamplingParams) -> bool:
        custom_params = sampling.custom_params
        return isinstance(custom_params, dict) and custom_params.get("vision") is not None

    @property
    def step(self) -> int:
        """The output token that the next pass is fed; less while the context is prefilled.

        Counted from the KV, because `output_ids` lags under overlap scheduling.
        """
        return self.kv.kv_committed_len + self.view.hidden - self.view.context.length_before(0)

    @property
    def pacing(self) -> Pacing:
        """Of a checked request."""
        assert self.view.pacing
        return self.view.pacing

    @property
    def tokens_left(self) -> int:
        """After the one that the next pass is fed."""
        return self.sampling_params.max_new_tokens - self.step - 1

    def would_stop_at(self, token: int) -> bool:
        """Stop strings are left to the check."""
        if self.grammar and self.grammar.is_terminated():
            return True
        sampling = self.sampling_params
        stops = (sampling.stop_token_ids, self.eos_token_ids, {self.tokenizer.eos_token_id})
        return not sampling.ignore_eos and any(token in ids for ids in stops if ids)

    def drop_draft(self) -> None:
        view = self.view
        if self.grammar and view.draft:
            self.grammar.rollback(len(view.draft))
        view.draft, view.draft_has_ended = [], False

    def mark_row_exact(self) -> None:
        """Its KV is what its token ids would produce, so the tree may have it.

        The tree would also take a recurrent state, which SGLang has not tracked through checks.
        """
        self.skip_radix_cache_insert = self.kv.holds_mamba

    def update_finish_state(self, new_accepted_len: int = 1) -> None:
        if new_accepted_len or self.to_finish:  # Given none, SGLang would scan the whole output.
            super().update_finish_state(new_accepted_len)

    def next_event(self, step: int) -> Event | None:
        """The first event to carry out before the pass fed output token `step`."""
        view = view_of(self)
        if view is None or view.schedule is None:
            return None
        view.schedule.advance(self.output_ids, step)
        events = view.schedule.events
        if view.applied < len(events) and events[view.applied].at <= step:
            return events[view.applied]
        return None

    def refresh_fill_ids(self) -> None:
        """Offer for prefill only the tokens that were computed under the present view."""
        view, event = view_of(self), self.next_event(len(self.output_ids) - 1)
        if view is None or not (view.applied or event):
            super().refresh_fill_ids()
            return
        context = view.context
        in_row = view.tokens_in_row(len(context.ids), bool(view.hidden))
        fill_ids = array("q", np.asarray(context.ids)[in_row].tobytes())
        outputs = self.output_ids[context.first_output : event.at if event else None]
        self.full_untruncated_fill_ids = fill_ids + outputs

    def owned_kv_len(self) -> int:
        # SGLang would cap it at the prompt and the output, which a rebuilt context can exceed.
        if (view := view_of(self)) and (view.applied or view.hidden):
            return self.kv.kv_committed_len
        return super().owned_kv_len()

    def reset_for_retract(self) -> None:
        super().reset_for_retract()
        view = view_of(self)
        if view and view.schedule:
            self._rewind(view, view.schedule)
        elif view and view.pacing:
            self._stop_drafting(view, view.pacing)
        if self.output_ids:
            # The prompt's log-probabilities are in hand, and this index ignores the view.
            self.logprob_start_len = -1

    def _stop_drafting(self, view: View, pacing: Pacing) -> None:
        """All of the output saw the image, so a plain prefill rebuilds its KV."""
        if view.hidden:
            step = len(self.output_ids) - 1
            view.blocks.append(Block(step, len(view.draft), committed=0, passes=0))
            pacing.keep(step, "retraction")
            self.drop_draft()
        view.drop_host_copy()
        view.hidden, view.saved_state, self.skip_radix_cache_insert = 0, None, False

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
    return getattr(req, "view", None)
