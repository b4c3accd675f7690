"""How full a replica is, for routing and autoscaling."""

from collections.abc import Mapping, Sequence

from lookaway.engines import Capacity, Demand


def kv_load(
    ranks: Sequence[Mapping[str, int]],
    seated: Sequence[Demand],
    outside: Sequence[Demand],
    capacity: Capacity,
) -> float:
    """KV held and queued as a share of the pool, or requests as one of the places if that is more.

    `ranks` are SGLang's loads, in which a withdrawn image is not held. `seated` is in order of
    arrival; of those, `outside` have not been sent to the engine yet.
    """
    held, queued, running = (
        sum(rank[name] for rank in ranks)
        for name in ("num_used_tokens", "num_waiting_uncached_tokens", "num_running_reqs")
    )
    queued += sum(demand.tokens for demand in outside)
    tokens = held + queued * _unshared(seated[:running], seated[running:])
    return max(tokens / capacity.kv_tokens, len(seated) / capacity.running_requests)


def _unshared(running: Sequence[Demand], waiting: Sequence[Demand]) -> float:
    """The share of the queue's tokens that is new. SGLang counts a worksheet for each student."""
    seen = {digest for demand in running for digest in demand.parts}
    total = shared = 0
    for demand in waiting:
        total += demand.tokens
        shared += min(sum(n for digest, n in demand.parts.items() if digest in seen), demand.tokens)
        seen.update(demand.parts)
    return 1 - shared / total if total else 1
