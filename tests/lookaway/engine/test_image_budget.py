"""Requests enter in order, and their images stay within the budget."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.core.errors import LookawayError
from lookaway.engine.image_budget import ImageBudget
from lookaway.engine.interface import Footprint


@given(st.lists(st.tuples(st.integers(1, 14), st.integers(0, 5), st.booleans()), max_size=20))
def test_requests_enter_in_order_within_the_memory_whoever_cancels(jobs):
    budget, inside, entered = ImageBudget(memory=10), {}, []

    async def job(number, size, steps):
        async with budget.reserve(Footprint(image_bytes=size)):
            inside[number] = size
            entered.append(number)
            assert len(inside) == 1 or sum(inside.values()) <= 10
            try:
                for _ in range(steps):
                    await asyncio.sleep(0)
            finally:
                del inside[number]

    async def run():
        tasks = [
            asyncio.create_task(job(n, size, steps)) for n, (size, steps, _) in enumerate(jobs)
        ]
        for task, (*_, cancelled) in zip(tasks, jobs, strict=True):
            await asyncio.sleep(0)
            if cancelled:
                task.cancel()
        results = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 5)
        assert not any(isinstance(result, Exception) for result in results)
        await asyncio.wait_for(job(len(jobs), 10, 0), 5)

    asyncio.run(run())
    assert entered == sorted(entered)
    assert {n for n, (*_, cancelled) in enumerate(jobs) if not cancelled} <= set(entered)


def test_another_tenant_waits_neither_for_a_long_answer_nor_behind_its_queue():
    budget, first = ImageBudget(memory=10), Footprint(image_bytes=10, tenant="a")

    async def answer(footprint):
        async with budget.reserve(footprint):
            await asyncio.Event().wait()

    async def run():
        other = Footprint(image_bytes=4, tenant="b")
        tasks = [asyncio.create_task(answer(first)) for _ in range(3)]
        await asyncio.sleep(0)
        assert (budget.must_wait(first), budget.must_wait(other)) == (True, False)
        tasks.append(asyncio.create_task(answer(other)))
        await asyncio.sleep(0)
        assert budget.waiting == [first, first]

    asyncio.run(run())


def test_more_copies_than_the_memory_holds_are_refused():
    async def run(choices):
        async with ImageBudget(20).reserve(Footprint(image_bytes=10 * choices, choices=choices)):
            pass

    asyncio.run(run(3))
    with pytest.raises(LookawayError, match="lower n"):
        asyncio.run(run(4))
