"""What `auto` would do with a workload, by the engine's own rule."""

from typing import NamedTuple

from lookaway.plan.estimate import Replica, Workload
from radix_ext.policy.payoff import Load, Payoff


class AutoPlan(NamedTuple):
    least_image_tokens: int
    checks_from_requests: int | None
    """How many must run or wait at once before it withdraws. None if it never does."""


def plan_auto(replica: Replica, workload: Workload) -> AutoPlan:
    shape, size = replica.shape, replica.value_bytes
    payoff = Payoff(
        pool_tokens=replica.pool_tokens,
        slot_bytes=shape.slot_width * size,
        weight_bytes=shape.weights * size,
        parameters=shape.weights,
        on_cpu=replica.device.host_bytes_a_second is None,
    )

    def load(requests: int) -> Load:
        """Half-way through their answers. The engine counts a shared image for each."""
        images = workload.image_tokens * requests
        slots = images + requests * (workload.text_tokens + workload.output_tokens // 2)
        return Load(requests, slots, images, is_blocked=slots > replica.pool_tokens)

    paying = (n for n in range(1, replica.max_running + 1) if payoff.pays(load(n)))
    is_large = payoff.is_large(workload.image_tokens, workload.text_tokens)
    return AutoPlan(payoff.least_image_tokens, next(paying, None) if is_large else None)
