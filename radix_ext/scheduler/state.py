"""Everything that the plugin keeps for one scheduler. A request's own state is its `View`."""

import logging
from dataclasses import dataclass
from typing import Any

from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache

from radix_ext.kv.eviction import RecentHits
from radix_ext.policy.answer_lengths import AnswerLengths
from radix_ext.scheduler.intake import Intake
from radix_ext.scheduler.metrics import Gauges
from radix_ext.settings import host_limit

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SchedulerState:
    scheduler: Scheduler
    intake: Intake
    answer_lengths: AnswerLengths
    recent_hits: RecentHits
    host_limit: int
    """The bytes of host memory that copies of withdrawn images may take."""
    gauges: Gauges | None
    """None without `--enable-metrics`."""


def attach_state(_: None, scheduler: Scheduler, *args: Any, **kwargs: Any) -> None:
    """It goes on the tree, which is the one object that every hook can reach."""
    intake = Intake(scheduler)
    if intake.refusal and scheduler.model_config.is_multimodal:
        logger.warning("Requests that ask for vision withdrawal will fail: %s", intake.refusal)
    has_metrics = scheduler.metrics_reporter.current_scheduler_metrics_enabled
    scheduler.tree_cache.radix_ext_state = SchedulerState(
        scheduler,
        intake,
        AnswerLengths(),
        RecentHits(scheduler.max_total_num_tokens),
        host_limit(),
        Gauges(scheduler, can_withdraw=not intake.refusal) if has_metrics else None,
    )


def state_of(tree: BasePrefixCache) -> SchedulerState:
    return tree.radix_ext_state
