"""Who goes first, and who makes way, when tenants and priorities share one engine.

A request's *weight* is the part of the engine that it takes. A tenant's *share* is the weight of
its running requests. Priority comes first, and shares count only within one priority.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

TURN_STEPS = 64
"""A tenant's only request decodes this long before it makes way for another tenant's."""


class Claim(NamedTuple):
    """What one request asks of the engine."""

    tenant: str | None
    weight: float
    priority: int = 0
    """The higher goes first."""
    credit: float = 0
    """The weight that was prefilled while it waited."""
    written: int = 0
    steps: int = 0
    """The decode steps since it was last admitted."""


def shares_of(running: Iterable[Claim]) -> defaultdict[tuple[int, str | None], float]:
    shares: defaultdict[tuple[int, str | None], float] = defaultdict(float)
    for claim in running:
        shares[claim.priority, claim.tenant] += claim.weight
    return shares


def fair_order(waiting: Sequence[Claim], running: Iterable[Claim]) -> list[int]:
    """Indices of `waiting`, by the share that each tenant would then have. Each keeps its order.

    Waiting pays off a request's own weight, so that light ones cannot pass a heavy one for ever.
    """
    shares, places = shares_of(running), []
    for claim in waiting:
        key = claim.priority, claim.tenant
        places.append((-claim.priority, shares[key] + max(claim.weight - claim.credit, 0)))
        shares[key] += claim.weight
    return sorted(range(len(waiting)), key=places.__getitem__)


def fair_victims(claim: Claim, running: Sequence[Claim], joining: Sequence[Claim]) -> list[int]:
    """Indices of the requests that other tenants must give up for `claim`, in order.

    A victim's tenant keeps at least the share that `claim`'s gets, so no victim can strike back.
    Only for a tenant with nothing running does a heavier one give up more, and then by turns.
    """
    shares = shares_of((*running, *joining))
    own = shares[claim.priority, claim.tenant]
    lines = defaultdict(list)
    for index, other in sorted(enumerate(running), key=lambda pair: pair[1].written):
        if other.priority == claim.priority and other.tenant != claim.tenant:
            lines[other.tenant].append(index)

    share_before = {}
    for tenant, line in lines.items():
        share = shares[claim.priority, tenant]
        for index in line:
            other = running[index]
            takes_turn = not own and claim.weight < share and other.steps >= TURN_STEPS
            if takes_turn or own + claim.weight <= share - other.weight:
                share_before[index] = share
                share -= other.weight
    return sorted(share_before, key=lambda index: -share_before[index])
