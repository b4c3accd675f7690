"""The queue's two promises: order, and a bound on the images in the engine."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.engines import Demand
from lookaway.errors import QueueFull
from lookaway.gateway.queue import Queue
from lookaway.turns import Turns


@given(st.lists(st.tuples(st.integers(1, 14), st.integers(0, 5), st.booleans()), max_size=20))
def test_turns_come_in_order_within_the_memory_whoever_cancels(jobs):
    turns, inside, entered = Turns(memory=10), {}, []

    async def job(number, size, steps):
        async with turns.turn(Demand(image_bytes=size)):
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


def test_bodies_past_the_memory_are_refused_until_one_leaves():
    queue = Queue(100, memory=10)
    with queue.admit() as second:
        with queue.admit() as first:
            first.take(body_bytes=8)
            with pytest.raises(QueueFull):
                second.take(body_bytes=3)
        second.take(body_bytes=10)
    assert (queue.requests, queue.body_bytes) == (0, 0)
