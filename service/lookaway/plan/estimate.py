"""A roofline estimate of one replica, whose pool is kept as full as it can be."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookaway.core.errors import LookawayError
from lookaway.plan.checks import CheckCounts, count_checks
from lookaway.plan.devices import Device
from lookaway.plan.shape import Shape
from lookaway.plan.timeline import Timeline, checked, unchecked
from lookaway.plan.timeline import Workload as Workload
from radix_ext.policy.rules import CheckRules

_STEADY_WAVES = 12
# As in `radix_ext.scheduler`, which cannot be imported without SGLang.
_CHECKS_A_PASS, _REQUESTS_A_STEP_BETWEEN, _MOST_STEPS_BETWEEN = 8, 32, 8


@dataclass(frozen=True)
class Replica:
    shape: Shape
    device: Device
    value_bytes: int
    pool_tokens: int
    max_running: int


class Estimate(NamedTuple):
    at_once: int
    answers_per_second: float
    kv_reads: int
    """For one answer, as its report counts them."""
    counts: CheckCounts
    host_bytes: float
    """For copies of the images of the requests that run at once."""
    copied_bytes_a_second: float


def estimate(replica: Replica, workload: Workload, withdraws: bool) -> Estimate:
    """With no checks: `off`, or `mvw`."""
    return _estimate(replica, workload, unchecked(workload, withdraws))


def estimate_checked(
    replica: Replica, workload: Workload, rules: CheckRules, rejection_rate: float
) -> Estimate:
    """The rules' `after` and `glimpse` stand in for the workload's."""
    workload = replace(workload, after=rules.after, glimpse=rules.glimpse, restored_tokens=0)
    counts = count_checks(rules, workload.output_tokens, rejection_rate)
    return _estimate(replica, workload, checked(workload, counts))


def _estimate(replica: Replica, workload: Workload, timeline: Timeline) -> Estimate:
    shape, device, counts = replica.shape, replica.device, timeline.counts
    requests, running = _running(replica, workload, timeline)
    context = timeline.text.mean() * shape.layers.text + workload.image_tokens * shape.layers.image
    reads = (timeline.text * shape.layers.text + timeline.image_read * shape.layers.image)[
        :-1
    ].sum()
    reads = int(reads + counts.checks * context)

    seconds = _pass_seconds(replica, running).sum()
    seconds += requests * reads * shape.kv_width * replica.value_bytes / device.bytes_a_second
    prompt = workload.text_tokens + (0 if shape.cross_attends else workload.image_tokens)
    prefill = shape.tower_flops(workload.image_tokens) + shape.prefill_flops(prompt)
    seconds += (1 if workload.shared else requests) * prefill / device.flops
    if counts.checks:
        tokens = requests * (counts.drafted + counts.checks)
        passes = _check_passes(requests * counts.checks, running)
        seconds += passes * _pass_seconds(replica, np.array([tokens / passes])).item()
        seconds += tokens * 4 * shape.query_width * context / device.flops

    # An image that all requests share is always held by one of them, so it is never copied back.
    image_bytes = workload.image_tokens * shape.slot_width * replica.value_bytes
    copied = 0 if workload.shared else requests * counts.checks * image_bytes
    if device.host_bytes_a_second:
        seconds = max(seconds, copied / device.host_bytes_a_second)
    else:
        seconds += 2 * copied / device.bytes_a_second  # Read, and then written.

    at_once = int(running.max())
    may_return = counts.checks or (workload.restored_tokens and np.ptp(timeline.image_held))
    copies = (1 if workload.shared else at_once) if may_return else 0
    rate = float(requests / seconds)
    return Estimate(at_once, rate, reads, counts, copies * image_bytes, float(copied / seconds))


def _pass_seconds(replica: Replica, tokens: NDArray[np.number]) -> NDArray[np.float64]:
    """A pass reads the weights that its tokens meet, or multiplies by them, whichever is longer."""
    shape, device = replica.shape, replica.device
    met = shape.active_weights + shape.head_weights
    unread = shape.head_weights + shape.tower_weights
    reading = np.minimum(tokens * met, shape.weights - unread) * replica.value_bytes
    seconds = np.maximum(reading / device.bytes_a_second, 2 * met * tokens / device.flops)
    return seconds + device.step_seconds + shape.depth * device.layer_seconds


def _check_passes(checks: float, running: NDArray[np.int64]) -> float:
    """The checks of one round share a pass, and a large batch has a round only every few steps."""
    steps_between = np.minimum(1 + running // _REQUESTS_A_STEP_BETWEEN, _MOST_STEPS_BETWEEN)
    return float(np.clip((1 / steps_between).sum(), checks / _CHECKS_A_PASS, checks))


def _running(
    replica: Replica, workload: Workload, timeline: Timeline
) -> tuple[int, NDArray[np.int64]]:
    """How many requests are played, and how many of them run at each step."""
    held, room = (
        (timeline.text, replica.pool_tokens - workload.image_tokens)
        if workload.shared
        else (timeline.text + timeline.image_held, replica.pool_tokens)
    )
    if held.max() > room:
        raise LookawayError(
            f"one request does not fit the pool of {replica.pool_tokens:,} tokens; "
            "choose a larger device, or a smaller image or answer"
        )
    requests = workload.requests or _STEADY_WAVES * min(
        int(room / held.mean()), replica.max_running
    )
    return requests, _play(held, room, requests, replica.max_running)


def _play(held: NDArray[np.int64], room: int, requests: int, most: int) -> NDArray[np.int64]:
    """How many run at each step, if each starts as soon as it will never lack a slot."""
    used, running, counts = np.zeros_like(held), np.zeros_like(held), []
    stride = max(len(held) // 256, 1)
    while requests:
        fitting = min(int(((room - used) // held).min()), most - running[0], requests)
        used, running, requests = used + fitting * held, running + fitting, requests - fitting
        counts.append(running[:stride])
        used, running = (np.pad(series[stride:], (0, stride)) for series in (used, running))
    return np.trim_zeros(np.concatenate([*counts, running]))
