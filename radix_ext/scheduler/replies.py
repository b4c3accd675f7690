"""Carries the report from the scheduler to the client."""

import json
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict
from typing import Any

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.managers.scheduler_components.output_streamer import SchedulerOutputStreamer

from radix_ext.kv.view import view_of
from radix_ext.policy.report import build_report
from radix_ext.scheduler.stops import stops_of
from radix_ext.settings import PACE_VARIABLE

_PACED = os.environ.get(PACE_VARIABLE) == "1"
_CHUNKS_A_STEP = 8
_MOST_TOKENS_A_CHUNK = 6


class ReportStreamer(SchedulerOutputStreamer):
    has_additional_customized_info = True

    def stream_output(self, reqs: list[Req], *args: Any, **kwargs: Any) -> None:
        """A chunk costs three processes their time, so under load each carries more tokens."""
        if _PACED:
            interval = min(1 + len(reqs) // _CHUNKS_A_STEP, _MOST_TOKENS_A_CHUNK)
            for req in reqs:
                req.sampling_params.stream_interval = interval
        super().stream_output([req for req in reqs if not _must_wait(req)], *args, **kwargs)

    def build_additional_customized_info(self, reqs: list[Req]) -> dict[str, list[Any]]:
        reports = [_report(req) if req.finished() else None for req in reqs]
        return {"vision": reports} if any(reports) else {}


def _must_wait(req: Req) -> bool:
    """For a draft, SGLang would send an empty chunk in every step."""
    view, stops = view_of(req), stops_of(req)
    waits = (view and view.is_drafting) or (stops and stops.may_be_in_a_stop)
    return bool(waits and not req.finished())


def _report(req: Req) -> dict[str, Any] | None:
    view = view_of(req)
    if view is None:
        return None
    schedule, pacing = view.schedule, view.pacing
    report = build_report(
        view.policy,
        [*schedule.events, *schedule.left_out] if schedule else pacing.events if pacing else [],
        prompt=view.prompt.tokens,
        rebuilt=(view.reprefill or view.prompt).tokens,
        layers=view.layers,
        output_tokens=len(req.output_ids_through_stop),
        recomputed_tokens=view.recomputed_tokens,
        glimpse_tokens=view.glimpse_tokens,
        blocks=view.blocks,
    )
    return asdict(report)


def streamer_class(stock: type, scheduler: Scheduler) -> type:
    # The Rust server rejects any streamer that adds fields.
    return stock if scheduler.rust_server else ReportStreamer


def add_to_meta_info(
    update_meta_info: Callable[..., None],
    manager: object,
    meta_info: dict[str, Any],
    state: object,
    customized_info: dict[str, list[Any]],
    index: int,
    finish_reason: object,
) -> None:
    """Set the report whole; SGLang would treat it as a list with an entry for each token."""
    others = dict(customized_info)
    reports = others.pop("vision", None)
    if reports and reports[index]:
        meta_info["vision"] = reports[index]
    update_meta_info(manager, meta_info, state, others, index, finish_reason)


def add_to_chat_stream(
    chunks: AsyncIterator[str], serving: object, **kwargs: Any
) -> AsyncIterator[str]:
    """A streamed chat has no `meta_info`, so the report follows its choice's last text."""
    meta_info = kwargs["content"]["meta_info"]
    if "vision" not in meta_info:
        return chunks
    report_chunk = {
        "id": meta_info["id"],
        "object": "chat.completion.chunk",
        "created": kwargs["created"],
        "model": kwargs["request"].model,
        "choices": [{"index": kwargs["index"], "delta": {}, "finish_reason": None}],
        "vision": meta_info["vision"],
    }

    async def with_report() -> AsyncIterator[str]:
        async for chunk in chunks:
            yield chunk
        yield f"data: {json.dumps(report_chunk)}\n\n"

    return with_report()
