"""When one request's image leaves and returns. Decides only; knows no tensors."""

import sys
from collections.abc import Sequence

from radix_ext.policy.cues import CueWatcher
from radix_ext.policy.reasoning import Phase, ReasoningTracker
from radix_ext.policy.report import Event, Reason
from radix_ext.policy.rules import Rules

_USUAL_ANSWER = 2048
"""In tokens. Cued looks are taken to be spread over so many."""


class Schedule:
    """A function of the output tokens alone, so a replay meets the same events."""

    def __init__(
        self,
        rules: Rules,
        vocabulary: Sequence[bytes],
        reasoning: ReasoningTracker | None,
        reprefill_fits: bool = True,
    ):
        self.events: list[Event] = []
        """The changes of view decided so far: in order, and at most one for a step."""
        self.left_out: list[Event] = []
        self._rules, self._reasoning, self._reprefill_fits = rules, reasoning, reprefill_fits
        self._cues = CueWatcher(rules.cues, vocabulary)
        self._cue_revisits = rules.cue_revisits
        self._step = -1
        self._count_from = 0
        self._reasoning_ended = False
        self._withdrawal_ahead = rules.after is not None
        self._in_view = True
        self._look_ends: int | None = None

    @property
    def may_restore(self) -> bool:
        """Whether a restore can follow the events decided so far."""
        rules = self._rules
        return rules.revisit == "restore" and (
            self._cue_revisits > 0
            or any(step > self._step for step in rules.revisit_at)
            or (rules.for_answer and bool(self._reasoning) and not self._reasoning_ended)
        )

    @property
    def look_share(self) -> float:
        """A guess at the share of its absences that the image will spend restored after all."""
        rules = self._rules
        if not self.may_restore:
            return 0
        looks = self._cue_revisits + (rules.for_answer and not self._reasoning_ended)
        return min(looks * rules.look_for / _USUAL_ANSWER, 1)

    def absences(self) -> list[range]:
        """When the image will be away if no marker or cue comes, in steps from now."""
        rules, now = self._rules, max(self._step, 0)
        if (start := self._next_absence()) is None:
            return []
        absences = []
        for back in sorted(step for step in rules.revisit_at if step > self._step):
            if back < start and self._withdrawal_ahead:
                continue  # The image has not left yet.
            if back > start:
                absences.append(range(max(start - now, 0), back - now))
            if rules.revisit == "reprefill":
                return absences
            start = back + rules.look_for
        return [*absences, range(max(start - now, 0), sys.maxsize)]

    def _next_absence(self) -> int | None:
        rules = self._rules
        if not self._in_view:
            return self._step
        if self._look_ends is not None and self._look_ends > self._step:
            return self._look_ends
        if not self._withdrawal_ahead:
            return None
        assert rules.after is not None
        due = self._count_from + rules.after
        return due if due > self._step else None

    def advance(self, output_ids: Sequence[int], step: int) -> None:
        """Decide every pass up to the one fed output token `step`.

        Reads only the tokens before `step`, which are all that overlap scheduling knows.
        """
        while self._step < step:
            self._step += 1
            ended = cued = False
            if self._step:
                token = output_ids[self._step - 1]
                ended = self._read_marker(token)
                cued = self._cue_revisits > 0 and self._cues.feed(token)
            self._decide(ended, cued)

    def _read_marker(self, token: int) -> bool:
        """True if the token ends the reasoning."""
        if not (self._reasoning and self._reasoning.feed(token)):
            return False
        if self._reasoning.phase is Phase.REASONING:
            self._count_from = self._step
        else:
            self._reasoning_ended = True
        return self._reasoning_ended

    def _decide(self, ended: bool, cued: bool) -> None:
        rules, step = self._rules, self._step
        leaving = self._reason_to_leave(ended)
        away = bool(leaving) or not self._in_view

        wanted: Reason | None = None
        if ended and rules.for_answer:
            wanted = "for_answer"
        elif step in rules.revisit_at:
            wanted = "revisit_at"
        elif cued and self._heeds_cue(away):
            wanted = "cue"
            self._cue_revisits -= 1

        if wanted and self._revisit(wanted, away):
            self._in_view = True
        elif leaving:
            self.events.append(Event(step, "withdraw", leaving))
            self._in_view = False

    def _reason_to_leave(self, ended: bool) -> Reason | None:
        rules = self._rules
        if self._step == self._look_ends:
            return "look_for"
        if not self._withdrawal_ahead:
            return None
        if ended:
            self._withdrawal_ahead = False
            return "reasoning_end"
        if self._step - self._count_from != rules.after:
            return None
        self._withdrawal_ahead = False
        return "after"

    def _heeds_cue(self, away: bool) -> bool:
        rules = self._rules
        if rules.reflect_after is None:
            return away
        reflecting = (
            not self._reasoning_ended and self._step - self._count_from > rules.reflect_after
        )
        return reflecting and (away or rules.revisit == "reprefill")

    def _revisit(self, reason: Reason, away: bool) -> bool:
        """True if the image is in view for this step."""
        rules, step = self._rules, self._step
        if rules.revisit == "reprefill":
            if not self._reprefill_fits:
                self.left_out.append(Event(step, "reprefill_left_out", "context"))
                return False
            self.events.append(Event(step, "reprefill", reason))
        elif not self._in_view:
            self.events.append(Event(step, "restore", reason))

        if reason == "for_answer":
            self._look_ends, self._withdrawal_ahead = None, False
        elif rules.revisit == "restore" and (away or self._look_ends is not None):
            self._look_ends = step + rules.look_for
        return True
