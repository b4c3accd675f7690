"""Requests enter in order, and their images stay within the budget."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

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
