"""Everything that the plugin keeps for one scheduler. A request's own state is its `View`."""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache

from radix_ext.checks.passes import Watch
from radix_ext.kv.eviction import RecentHits
from radix_ext.kv.host_memory import host_limit
from radix_ext.policy.answer_lengths import AnswerLengths
from radix_ext.policy.pacing import LookShare
from radix_ext.scheduler.intake import Intake
from radix_ext.scheduler.metrics import Gauges

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SchedulerState:
    scheduler: Scheduler
    intake: Intake
    answer_lengths: AnswerLengths
    recent_hits: RecentHits
    host_limit: int
    """The bytes of host memory that copies of withdrawn images may take."""
    fetch_limit: int
    """The bytes of GPU memory, outside the pool, that copies may take ahead of their checks."""
    look_share: LookShare
    watch: Watch
    mixes_chunks: bool
    """As the server was started."""
    gauges: Gauges | None
    """None without `--enable-metrics`."""


def attach_state(_: None, scheduler: Scheduler, *args: Any, **kwargs: Any) -> None:
    """It goes on the tree, which is the one object that every hook can reach."""
    intake = Intake(scheduler)
    if intake.refusal and scheduler.model_config.is_multimodal:
        logger.warning("Requests that ask for vision withdrawal will fail: %s", intake.refusal)
    elif not intake.refusal:
        logger.info(
            "The policy auto checks drafts under load, for images of %d tokens or more.",
            intake.payoff.least_image_tokens,
        )
    has_metrics = scheduler.metrics_reporter.current_scheduler_metrics_enabled
    scheduler.tree_cache.radix_ext_state = SchedulerState(
        scheduler,
        intake,
        AnswerLengths(),
        RecentHits(scheduler.max_total_num_tokens),
        host_limit(scheduler.device),
        torch.cuda.mem_get_info()[0] // 3 if scheduler.device == "cuda" else 0,
        LookShare(),
        Watch.of(scheduler.tp_worker.model_runner.model),
        scheduler.is_mixed_chunk,
        Gauges(scheduler, can_withdraw=not intake.refusal) if has_metrics else None,
    )


def state_of(tree: BasePrefixCache) -> SchedulerState:
    return tree.radix_ext_state
