"""A roofline estimate of one replica, whose pool is kept as full as it can be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookaway.core.errors import LookawayError
from lookaway.plan.devices import Device
from lookaway.plan.shape import Shape

_STEADY_WAVES = 12


@dataclass(frozen=True)
class Workload:
    image_tokens: int
    text_tokens: int
    output_tokens: int
    after: int
    restored_tokens: int = 0
    """Output tokens for which the image is back."""
    shared: bool = False
    requests: int | None = None
    """Sent at once. None is a queue that never empties."""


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


def estimate(replica: Replica, workload: Workload, withdraws: bool) -> Estimate:
    shape, device = replica.shape, replica.device
    image = workload.image_tokens * _in_view(workload, withdraws)
    text = workload.text_tokens + 1 + np.arange(workload.output_tokens)
    reads = int((text * shape.layers.text + image * shape.layers.image)[:-1].sum())

    held, room = (
        (text, replica.pool_tokens - workload.image_tokens)
        if workload.shared
        else (text + image, replica.pool_tokens)
    )
    if held.max() > room:
        raise LookawayError(
            f"one request does not fit the pool of {replica.pool_tokens:,} tokens; "
            "choose a larger device, or a smaller image or answer"
        )
    requests = workload.requests or _STEADY_WAVES * min(
        int(room / held.mean()), replica.max_running
    )
    running = _play(held, room, requests, replica.max_running)

    # A step reads the weights that its tokens meet, or multiplies by them, whichever takes longer.
    met = shape.active_weights + shape.head_weights
    unread = shape.head_weights + shape.tower_weights
    reading = np.minimum(running * met, shape.weights - unread) * replica.value_bytes
    steps = np.maximum(reading / device.bytes_a_second, 2 * met * running / device.flops)
    seconds = steps.sum() + len(running) * (
        device.step_seconds + shape.depth * device.layer_seconds
    )
    seconds += requests * reads * shape.kv_width * replica.value_bytes / device.bytes_a_second
    prompt = workload.text_tokens + (0 if shape.cross_attends else workload.image_tokens)
    prefill = shape.tower_flops(workload.image_tokens) + shape.prefill_flops(prompt)
    seconds += (1 if workload.shared else requests) * prefill / device.flops
    return Estimate(int(running.max()), float(requests / seconds), reads)


def _in_view(workload: Workload, withdraws: bool) -> NDArray[np.bool_]:
    """At each step. Restores are taken as one look, half-way through the absence."""
    steps = np.arange(workload.output_tokens)
    back = (workload.after + workload.output_tokens - workload.restored_tokens) // 2
    looking = (back <= steps) & (steps < back + workload.restored_tokens)
    return (steps < workload.after) | looking | (not withdraws)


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
