from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.shares import TURN_STEPS, Claim, fair_order, fair_victims, shares_of

claims = st.builds(
    Claim,
    tenant=st.sampled_from("abc"),
    weight=st.integers(1, 9),
    priority=st.sampled_from([0, 20]),
    credit=st.integers(0, 12),
    written=st.integers(0, 9),
)
lines = st.lists(claims, max_size=12)


def test_a_newcomer_goes_before_a_flood():
    flood = [Claim("a", 1, credit=100)] * 5
    assert fair_order([*flood, Claim("b", 1)], flood)[0] == 5


def test_light_requests_pass_a_heavy_one_only_until_it_has_waited():
    assert fair_order([Claim("a", 9), Claim("b", 1)], []) == [1, 0]
    assert fair_order([Claim("a", 9, credit=9), Claim("b", 1)], []) == [0, 1]


@given(lines, lines)
def test_priority_comes_first_and_each_tenant_keeps_its_order(waiting, running):
    order = fair_order(waiting, running)
    assert sorted(order) == list(range(len(waiting)))
    priorities = [waiting[index].priority for index in order]
    assert priorities == sorted(priorities, reverse=True)
    for key in shares_of(waiting):
        own = [i for i in order if (waiting[i].priority, waiting[i].tenant) == key]
        assert own == sorted(own)


@given(claims, lines)
def test_no_victim_can_strike_back(claim, running):
    victims = fair_victims(claim, running, [])
    after = [*(other for i, other in enumerate(running) if i not in victims), claim]
    for index in victims:
        victim = running[index]
        assert victim.tenant != claim.tenant
        assert victim.priority == claim.priority
        assert claim.tenant not in {after[i].tenant for i in fair_victims(victim, after, [])}


def test_the_heaviest_tenant_gives_first_what_has_written_least():
    running = [Claim("a", 1), Claim("a", 1), *(Claim("b", 1, written=n) for n in (5, 1, 9, 3))]
    assert fair_victims(Claim("c", 1), running, [])[:2] == [3, 5]


def test_a_lone_request_makes_way_only_after_its_turn():
    assert fair_victims(Claim("b", 1), [Claim("a", 9, steps=TURN_STEPS - 1)], []) == []
    assert fair_victims(Claim("b", 1), [Claim("a", 9, steps=TURN_STEPS)], []) == [0]
    assert fair_victims(Claim("a", 9), [Claim("b", 1, steps=TURN_STEPS)], []) == []
