"""How full a replica is, for routing and autoscaling."""

from collections.abc import Mapping, Sequence

from lookaway.engine.interface import Capacity, Footprint


def kv_load(
    ranks: Sequence[Mapping[str, int]],
    assigned: Sequence[Footprint],
    outside: Sequence[Footprint],
    capacity: Capacity,
) -> float:
    """The larger of two shares: of the KV pool, held or queued, and of the limit on requests.

    `ranks` are SGLang's loads, in which a withdrawn image is not held. `assigned` is in order of
    arrival; of those, `outside` have not been sent to the engine yet.
    """
    held, queued, running = (
        sum(rank[name] for rank in ranks)
        for name in ("num_used_tokens", "num_waiting_uncached_tokens", "num_running_reqs")
    )
    queued += sum(footprint.tokens for footprint in outside)
    tokens = held + queued * _unshared(assigned[:running], assigned[running:])
    requests = sum(footprint.choices for footprint in assigned)
    return max(tokens / capacity.kv_tokens, requests / capacity.running_requests)


def _unshared(running: Sequence[Footprint], waiting: Sequence[Footprint]) -> float:
    """The share of the queue's tokens that is new. SGLang counts a worksheet for each student."""
    seen = {digest for footprint in running for digest in footprint.parts}
    total = shared = 0
    for footprint in waiting:
        total += footprint.tokens
        shared += min(
            sum(n for digest, n in footprint.parts.items() if digest in seen), footprint.tokens
        )
        seen.update(footprint.parts)
    return 1 - shared / total if total else 1
