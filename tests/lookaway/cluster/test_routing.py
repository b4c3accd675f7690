"""Where a request goes, given what the replicas status."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.cluster.routing import RecentParts, ReplicaStatus, Routing, usable_statuses
from lookaway.completion.footprint import PreparedImage, estimate_footprint
from lookaway.engine.interface import CHAT_PRIORITY, Capacity
from lookaway.engine.kv_load import kv_load
from lookaway.models.image_costs import ImageCost
from lookaway.protocol.chat import ChatRequest
from tests.support.service import user

CAPACITY = Capacity(context_tokens=8192, kv_tokens=100_000, kv_token_bytes=1, running_requests=500)
ANSWER = {"role": "assistant", "content": "Twelve."}


def footprint(*messages, tenant="a"):
    request = ChatRequest(model="default", messages=messages)
    parts = (part for message in request.messages for part in message.parts)
    cost = ImageCost(1024, 1 << 20)
    images = [PreparedImage(p.image_url.url, cost) for p in parts if p.type == "image_url"]
    return estimate_footprint(request, images, CHAT_PRIORITY, tenant, routed=True)


def sheet(number):
    return {"url": f"worksheet {number}"}


def status(load, *seen):
    recent = RecentParts(CAPACITY.kv_tokens)
    for each in seen:
        recent.add(each)
    return ReplicaStatus(CAPACITY, load, recent.joined())


@pytest.mark.parametrize(
    ("earlier", "now", "goes_to"),
    [
        (footprint(user(sheet(1), "Why?")), footprint(user("Look:", sheet(1))), "holder"),
        (footprint(user(sheet(1), "Why?")), footprint(user(sheet(2), "Why?")), "emptier"),
        (footprint(user(sheet(1))), footprint(user(sheet(1)), tenant="b"), "emptier"),
        (footprint(user("Hello")), footprint(user("Hello"), ANSWER, user("Sure?")), "holder"),
        (footprint(user("Hello")), footprint(user("Hello")), "emptier"),
        (footprint(user("Hello")), footprint(user("Hi"), ANSWER, user("Sure?")), "emptier"),
    ],
    ids=["same image", "other image", "other key", "follow-up", "first turn", "other chat"],
)
def test_what_a_replica_holds_draws_a_request(earlier, now, goes_to):
    statuses = {"emptier": status(0.4), "holder": status(0.6, earlier)}
    assert Routing().choose(now, statuses, 0) == goes_to


def test_a_new_replica_takes_requests_before_its_first_report():
    stats = {"full": {"status": status(1.2)}, "dead": {"status": None}, "new": {}}
    assert Routing().choose(footprint(user("Hello")), usable_statuses(stats), 0) == "new"
    assert usable_statuses({"dead": {"status": None}, "new": {}}) == {}


def test_of_two_that_hold_the_image_a_follow_up_goes_to_the_one_with_its_chat():
    mine, other = user(sheet(1), "Part a?"), user(sheet(1), "Part b?")
    statuses = {"other": status(0.1, footprint(other)), "mine": status(0.2, footprint(mine))}
    assert Routing().choose(footprint(mine, ANSWER, user(sheet(2))), statuses, 0) == "mine"


@given(st.lists(st.floats(0, 4), min_size=2, max_size=12))
def test_the_holder_is_passed_over_only_when_it_is_much_fuller(loads):
    asked = footprint(user(sheet(1)))
    statuses = {n: status(load, *[asked] * (n == 0)) for n, load in enumerate(loads)}
    chosen, mean = Routing().choose(asked, statuses, 0), sum(loads[1:]) / len(loads[1:])
    if loads[0] < 1.24 * mean + 0.24:
        assert chosen == 0
    elif loads[0] > 1.26 * mean + 0.26:
        assert loads[chosen] == min(loads)


def test_a_burst_between_two_reports_is_spread_and_keeps_each_image_together():
    routing, statuses = Routing(), {name: status(0) for name in "abcd"}
    chosen = {
        (n % 8, routing.choose(footprint(user(sheet(n % 8))), statuses, 0)) for n in range(80)
    }
    assert Counter(name for _, name in chosen) == dict.fromkeys("abcd", 2)


def test_what_was_sent_is_forgotten_once_the_reports_have_it():
    routing, statuses = Routing(), {"a": status(0), "b": status(0.1)}
    sent = [routing.choose(footprint(user(sheet(n))), statuses, now=0) for n in range(40)]
    assert "b" in sent
    assert {routing.choose(footprint(user(sheet(n))), statuses, 5 + 5 * n) for n in range(40)} == {
        "a"
    }


def test_a_replica_claims_no_more_than_its_pool_can_hold():
    seen = [footprint(user(sheet(n))) for n in range(1000)]
    parts = status(0, *seen).parts
    held = [n for n, each in enumerate(seen) if next(iter(each.parts)) in parts]
    assert held == list(range(1000 - len(held), 1000))
    assert 70 <= len(held) <= CAPACITY.kv_tokens // 1024


@pytest.mark.parametrize(
    ("queued_sheets", "tokens"), [([1, 2, 3], 4000), ([1, 1, 1], 2000), ([0, 0, 0], 1000)]
)
def test_a_queued_image_counts_once_in_the_load(queued_sheets, tokens):
    rank = {"num_used_tokens": 1000, "num_waiting_uncached_tokens": 3000, "num_running_reqs": 1}
    assigned = [footprint(user(sheet(number))) for number in (0, *queued_sheets)]
    assert kv_load([rank], assigned, [], CAPACITY) == pytest.approx(tokens / CAPACITY.kv_tokens)
