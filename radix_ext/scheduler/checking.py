"""One round of checks: restore, check, commit, and withdraw again."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler

from radix_ext.checks.glimpses import choose_glimpse
from radix_ext.checks.passes import run_pass
from radix_ext.checks.verdicts import judge
from radix_ext.kv.host_memory import has_room, keep_copy
from radix_ext.kv.rows import change_rows
from radix_ext.kv.view import VisionReq
from radix_ext.models.hybrids import load_state, save_state
from radix_ext.policy.pacing import RETRY_STEPS
from radix_ext.scheduler.batch import live_reqs, load_of, promised_slots, retract
from radix_ext.scheduler.drafts import commit
from radix_ext.scheduler.state import state_of
from radix_ext.scheduler.step import choose_glimpses

logger = logging.getLogger(__name__)

CHECKS_A_PASS = 8
_GLIMPSE_QUERIES = 32


class Round:
    """`withdraw` and `check` need the running pass finished, and the lengths refreshed after."""

    def __init__(self, scheduler: Scheduler, running_batch: ScheduleBatch, now: float):
        self._scheduler, self._batch, self._now = scheduler, running_batch, now
        self._tree, self._state = scheduler.tree_cache, state_of(scheduler.tree_cache)
        self._pays = self._state.intake.payoff.pays(load_of(scheduler, running_batch))

    def worth_withdrawing(self, reqs: Sequence[VisionReq]) -> list[VisionReq]:
        """The others keep their images for a while."""
        live, chosen = live_reqs(self._scheduler, self._batch), []
        for req in reqs:
            pacing = req.pacing
            if req.tokens_left < 2 or not (pacing.rules.forced or self._pays):
                pacing.keep(req.step, "load")
            elif has_room(req, live, self._tree, self._state.host_limit):
                chosen.append(req)
            else:
                self._keep_for_lack_of_room(req)
        return chosen

    def withdraw(self, reqs: Sequence[VisionReq]) -> None:
        scheduler, tree = self._scheduler, self._tree
        reqs = [req for req in reqs if not req.finished()]
        live = live_reqs(scheduler, self._batch)
        for req in reqs:
            keep_copy(req, live, tree, self._state.host_limit)
        ready = [req for req in reqs if req.view.host_copy]
        choose_glimpses([req for req in ready if req.view.lacks_glimpse], scheduler, self._batch)
        self._change({req: True for req in ready if not req.view.lacks_glimpse})
        self._state.recent_hits.refresh(tree)

        for req in reqs:
            if req.view.hidden:
                req.pacing.withdraw(req.step)
                req.view.draft_began, req.view.saved_state = self._now, save_state(req, tree)
            else:
                req.mark_row_exact()
                self._keep_for_lack_of_room(req)

    def check(self, urgent: Sequence[VisionReq], ready: Sequence[VisionReq]) -> None:
        """Those that are only `ready` go on drafting if the pool has no room for their images."""
        left = [*urgent, *ready]
        while left := [req for req in left if req.view.is_drafting and not req.finished()]:
            group = left[:CHECKS_A_PASS]
            failed = self._change(dict.fromkeys(group, False))
            if restored := [req for req in group if req not in failed]:
                self._check_together(restored)
                left = [req for req in left if req not in restored]
            elif left[0] in urgent:
                self._retract_one()
            else:
                return

    def _check_together(self, reqs: Sequence[VisionReq]) -> None:
        scheduler, watch = self._scheduler, self._state.watch
        fed = {}
        for req in reqs:
            assert req.view.host_copy
            req.view.host_copy.drop_fetched()
            load_state(req, req.view.saved_state, self._tree)
            fed[req] = range(len(req.output_ids) - 1, len(req.output_ids) + len(req.view.draft))

        rewound = {}
        for req, seen in run_pass(scheduler, watch, fed, with_logits=True).items():
            block = commit(req, judge(scheduler, req, seen.logits), scheduler, self._batch)
            if req.finished():
                continue
            pacing = req.pacing
            pacing.learn(block)
            stay = min(pacing.leaves_at - req.step, req.tokens_left) if pacing.leaves_at else 0
            self._state.look_share.record(away=block.accepted, in_view=stay)
            if req.view.glimpse_tokens:
                kept = slice(max(block.committed - _GLIMPSE_QUERIES, 0), block.committed)
                choose_glimpse(scheduler, req, {k: q[kept] for k, q in seen.queries.items()})
            if block.rejected and req.view.saved_state is not None:
                # The recurrent state has read the dropped tokens too, so it reads the rest again.
                load_state(req, req.view.saved_state, self._tree)
                rewound[req] = range(block.at, req.step)
                req.view.blocks[-1] = replace(block, passes=2)
        if rewound:
            run_pass(scheduler, watch, rewound)

        scheduler.output_streamer.stream_output(reqs, any(req.return_logprob for req in reqs))
        self._batch.filter_batch()
        accepted = [req for req in reqs if not req.finished() and req.pacing.leaves_at is None]
        self.withdraw(self.worth_withdrawing(accepted))

    def _change(self, withdrawn: dict[VisionReq, bool]) -> list[VisionReq]:
        return change_rows(withdrawn, self._tree, promised_slots(self._scheduler, self._batch))

    def _keep_for_lack_of_room(self, req: VisionReq) -> None:
        req.pacing.keep(req.step, "load")
        self._state.look_share.record(in_view=RETRY_STEPS)

    def _retract_one(self) -> None:
        """The one that SGLang would choose, which may be the one that needs the room."""
        reqs = self._batch.reqs
        victim = reqs[self._batch._get_decode_retraction_order(reqs)[-1]]
        logger.info("Retracted %s to make room for a check.", victim.rid)
        retract([victim], self._scheduler, self._batch)
