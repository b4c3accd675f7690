"""SGLang's requests as `policy.shares` sees them. A tenant is a `cache_salt`."""

from collections.abc import Iterable

from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.runtime_context import get_schedule

from radix_ext.kv.view import VisionReq
from radix_ext.policy.shares import Claim


def is_ranked(req: Req) -> bool:
    """Any other request is scheduled as in stock SGLang."""
    return get_schedule().enable_priority_scheduling and isinstance(req, VisionReq)


def outranks(req: Req, other: Req) -> bool:
    threshold = get_schedule().priority_scheduling_preemption_threshold
    return is_ranked(req) and priority_sign() * (req.priority - other.priority) > threshold


def is_rival(req: Req, other: Req) -> bool:
    """Whether they contend as tenants. Below the default priority, nobody waits for an answer."""
    default = get_schedule().default_priority_value
    return (
        is_ranked(req)
        and req.cache_salt != other.cache_salt
        and req.priority == other.priority
        and (default is None or priority_sign() * (req.priority - default) >= 0)
    )


def claims_of(reqs: Iterable[Req], scheduler: Scheduler) -> list[Claim]:
    pool, place = scheduler.max_total_num_tokens, 1 / scheduler.max_running_requests
    sign = priority_sign()
    return [
        Claim(
            req.cache_salt,
            weight=place + req.seqlen / pool,
            priority=sign * req.priority,
            credit=(scheduler.processed_tokens_counter - req.arrival_processed_tokens) / pool,
            written=len(req.output_ids),
            steps=req.decode_batch_idx,
        )
        for req in reqs
    ]


def priority_sign() -> int:
    return -1 if get_schedule().schedule_low_priority_values_first else 1
