"""Which replica a request goes to. Knows no Ray."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from cachetools import LRUCache

from lookaway.engine.interface import Capacity, Footprint

STATUS_SECONDS = 0.5
MUCH_FULLER = 0.25
"""A holder is passed over once its load exceeds the others' mean by this share of that mean, and
this share of a pool."""
_SMALLEST_PART = 256
"""Counting each part as at least this many tokens bounds a status's size."""


@dataclass(frozen=True)
class ReplicaStatus:
    """What a replica tells the routers."""

    capacity: Capacity
    load: float
    parts: bytes
    """The digests of what it holds, joined. Every gateway gets them all, twice a second."""


def usable_statuses(
    stats: Mapping[str, Mapping[str, ReplicaStatus | None]],
) -> dict[str, ReplicaStatus]:
    """A dead engine's status is None. A replica that has not reported yet is new, and so empty."""
    some = next((status for each in stats.values() if (status := each.get("status"))), None)
    empty = some and ReplicaStatus(some.capacity, 0, b"")
    return {name: status for name, each in stats.items() if (status := each.get("status", empty))}


class RecentParts:
    """A replica's guess at what its tree holds: the latest parts, up to the size of its pool."""

    def __init__(self, kv_tokens: int):
        self._parts: LRUCache[bytes, int] = LRUCache(kv_tokens, getsizeof=int)

    def add(self, footprint: Footprint) -> None:
        for digest, tokens in footprint.parts.items():
            self._parts[digest] = min(max(tokens, _SMALLEST_PART), int(self._parts.maxsize))

    def joined(self) -> bytes:
        return b"".join(self._parts)


class Routing:
    """Adds to the statuses what this gateway has sent since, so that a burst is spread."""

    def __init__(self) -> None:
        self._sent: deque[tuple[float, str, float, bytes]] = deque()

    def choose(
        self, footprint: Footprint, statuses: Mapping[str, ReplicaStatus], now: float
    ) -> str:
        while self._sent and self._sent[0][0] < now - 3 * STATUS_SECONDS:
            self._sent.popleft()
        loads = {name: status.load for name, status in statuses.items()}
        unreported = dict.fromkeys(statuses, b"")
        for _, name, load, parts in self._sent:
            if name in statuses:
                loads[name] += load
                unreported[name] += parts
        saved = {
            name: sum(
                tokens
                for digest, tokens in footprint.parts.items()
                if tokens and (digest in status.parts or digest in unreported[name])
            )
            for name, status in statuses.items()
        }

        total, others = sum(loads.values()), max(len(loads) - 1, 1)

        def merit(name: str) -> tuple[int, float]:
            bound = (total - loads[name]) / others * (1 + MUCH_FULLER) + MUCH_FULLER
            return (saved[name] if loads[name] <= bound else 0), -loads[name]

        chosen = max(statuses, key=merit)
        capacity = statuses[chosen].capacity
        added = max(
            (footprint.tokens - saved[chosen]) / capacity.kv_tokens,
            footprint.choices / capacity.running_requests,
        )
        self._sent.append((now, chosen, added, b"".join(footprint.parts)))
        return chosen
