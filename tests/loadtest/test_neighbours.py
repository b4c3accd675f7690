"""A small run of the scenario with a neighbour, and the arithmetic of its verdict."""

import pytest

from loadtest.neighbours.plan import ALONE, HABITS, MISBEHAVING, SMALL_CHATS, WELL_BEHAVED, Plan
from loadtest.neighbours.runner import run
from loadtest.neighbours.summary import as_cells, summarise
from loadtest.traffic.outcomes import Outcome
from lookaway.protocol.address import Address
from tests.support.service import KEY, OTHER_KEY


def test_every_habit_and_its_twin_reach_the_service(service):
    theirs = service.client_with(OTHER_KEY)

    def stored():
        return [[one.id for one in kind.list()] for kind in (theirs.files, theirs.batches)]

    before = stored()
    plan = Plan(seconds=0.3, lead_seconds=0.5, grace=60, scale=0.004)
    summary = summarise(run(plan, Address(service.url, KEY), Address(service.url, OTHER_KEY)))
    alone, well, badly = (one["statuses"] for one in summary["phases"].values())
    assert alone == {SMALL_CHATS: {"200": 1}}
    assert list(well) == list(badly) == [SMALL_CHATS, *HABITS]
    assert all([*well.values(), *badly.values()])
    # The service has 12 places, and the neighbour hangs up when the small chats are answered.
    assert set().union(*well.values()) <= {"200", "429", "cancelled", "cut_off"}
    assert not set().union(*badly.values()) & {"401", "404", "405"}
    assert stored() == before


def phases(well, badly):
    def chat(wait):
        return Outcome(0, 1, status="200", first_token=1 + wait) if wait else Outcome(0, 1)

    named = {ALONE: [0.1], WELL_BEHAVED: well, MISBEHAVING: badly}
    return {phase: {SMALL_CHATS: list(map(chat, ones))} for phase, ones in named.items()}


@pytest.mark.parametrize(
    ("badly", "ratio", "faults"),
    [
        ([1, 4, 90], 2, []),
        ([5, 5, 1], 2.5, ["the ratio is 2.50, above the target of 2"]),
        # A chat that got no token counts as the slowest.
        ([1, 3, None], 1.5, ["misbehaving: 1 of 3 small chats failed"]),
        ([1, None, None], None, ["misbehaving: 2 of 3 small chats failed"]),
    ],
)
def test_the_verdict(badly, ratio, faults):
    summary = summarise(phases(well=[1, 2, 9], badly=badly))
    assert (summary["ratio"], summary["faults"]) == (ratio, faults)
    assert as_cells(summary)[1][:3] == ["first token, median", "0.10 s", "2.00 s"]
