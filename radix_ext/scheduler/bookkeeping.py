"""The hooks that only watch the scheduler, to keep the plugin's state up to date."""

from typing import Any

from sglang.srt.managers.schedule_batch import FINISH_ABORT, FINISH_LENGTH, Req, ScheduleBatch
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.mem_cache.base_prefix_cache import BasePrefixCache

from radix_ext.kv.view import view_of
from radix_ext.scheduler.state import state_of


def record_hits(_: None, batch: ScheduleBatch) -> None:
    for req in batch.reqs:
        # A later chunk, or a replay, finds only what the request itself put there.
        if req.prefix_len == req.cached_tokens > 0 and not req.output_ids:
            state_of(batch.tree_cache).recent_hits.note_hit(req)


def record_length(req: Req, tree_cache: BasePrefixCache, **kwargs: Any) -> None:
    """Runs as a request's KV is released."""
    if req.finished() and not req.sampling_params.ignore_eos:
        stopped = not isinstance(req.finished_reason, FINISH_ABORT | FINISH_LENGTH)
        state_of(tree_cache).answer_lengths.record(len(req.output_ids), stopped)


def drop_copies(req: Req, tree_cache: BasePrefixCache, **kwargs: Any) -> None:
    """A finished request refers to itself, so it would keep them until a garbage collection."""
    if req.finished() and (view := view_of(req)):
        view.drop_host_copy()
        view.saved_state = None


def refresh_gauges(scheduler: Scheduler, force: bool = False) -> None:
    """SGLang publishes its load after each batch, and forces that when it falls idle."""
    if gauges := state_of(scheduler.tree_cache).gauges:
        gauges.refresh(force)
