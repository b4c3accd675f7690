"""The rule by which tenants share a limit."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.core.shares import FairQueue, Shares

TENANTS = st.sampled_from("abcd")


def fill(shares, tenant):
    while shares.allows(tenant, 1):
        shares.add(tenant, 1)
    return shares.held[tenant]


@given(st.integers(1, 200))
def test_a_tenant_alone_gets_the_whole_limit_and_a_second_still_gets_in(limit):
    shares = Shares(limit)
    assert fill(shares, "a") == limit
    assert fill(shares, "b") >= max(limit // 4, 1)


@given(st.lists(st.tuples(TENANTS, st.integers(-60, 120)), max_size=60))
def test_no_tenant_passes_the_limit_and_together_they_stay_within_the_reserve(asked):
    shares = Shares(100)
    for tenant, amount in asked:
        if shares.allows(tenant, amount):
            shares.add(tenant, max(amount, -shares.held[tenant]))
        assert shares.held[tenant] <= 100
        assert shares.total == shares.held.total() <= 150


@pytest.mark.parametrize("tenants", ["ab", "abc", "abcdefgh"])
def test_tenants_that_keep_asking_end_up_equal(tenants):
    shares = Shares(1024)
    for _ in range(1024):
        for tenant in tenants:  # Each is the first to ask for the place that it has just left.
            shares.add(tenant, -min(shares.held[tenant], 1))
            fill(shares, tenant)
    assert max(shares.held.values()) - min(shares.held[tenant] for tenant in tenants) <= 1


def order_of_entry(limit, jobs):
    """Each job is a tenant, an amount, and the steps for which it stays."""
    queue, entered = FairQueue(limit), []

    async def job(number, tenant, amount, steps):
        must_wait, before = queue.must_wait(tenant, amount), len(entered)
        async with queue.hold(tenant, amount):
            assert must_wait or len(entered) == before
            entered.append(number)
            for _ in range(steps):
                await asyncio.sleep(0)

    async def run():
        await asyncio.wait_for(asyncio.gather(*(job(n, *each) for n, each in enumerate(jobs))), 5)

    asyncio.run(run())
    assert queue.shares.total == 0
    return entered


def test_a_newcomer_passes_a_queue_without_waiting_for_anyone_to_leave():
    assert order_of_entry(2, [("a", 1, 9)] * 20 + [("b", 1, 9)])[:3] == [0, 1, 20]


def test_tenants_take_turns_once_the_reserve_is_taken_too():
    jobs = [(tenant, 1, 3) for tenant in "abc" for _ in range(10)]
    first_half = [jobs[number][0] for number in order_of_entry(1, jobs)[:15]]
    assert all(4 <= first_half.count(tenant) <= 6 for tenant in "abc")


def test_a_large_request_is_not_starved_by_another_tenants_small_ones():
    jobs = [("a", 1, 5 + number % 7) for number in range(100)] + [("b", 10, 1)]
    assert order_of_entry(10, jobs).index(100) < 20


@given(st.lists(st.tuples(TENANTS, st.integers(1, 14), st.integers(0, 5)), max_size=20))
def test_everyone_enters_in_the_order_of_their_own_tenant(jobs):
    entered = order_of_entry(10, jobs)
    for tenant in "abcd":
        own = [number for number, job in enumerate(jobs) if job[0] == tenant]
        assert [number for number in entered if number in own] == own
