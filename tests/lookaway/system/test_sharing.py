"""Threads and the event loop's time are shared between tenants."""

import asyncio
import threading
import time

from lookaway.system.fair_threads import FairThreads
from lookaway.system.loop_time import LoopTime


def test_a_tenant_that_cancels_its_work_gains_no_further_thread():
    threads, started, finish = FairThreads(1, "test"), [], threading.Event()

    def stuck(number):
        started.append(number)
        finish.wait(10)

    async def run():
        tasks = []
        for number in range(3):
            tasks.append(asyncio.create_task(threads.run("a", stuck, number)))
            await asyncio.sleep(0)
            tasks[-1].cancel()
            await asyncio.sleep(0.01)
        assert await threads.run("b", finish.is_set) is False
        finish.set()
        await asyncio.wait(tasks)

    asyncio.run(run())
    assert started == [0]


def test_after_a_long_step_a_tenant_rests_while_another_goes_on():
    loop_time, done = LoopTime(), []

    async def long_step():
        async with loop_time.step("a"):
            end = time.thread_time() + 0.1
            while time.thread_time() < end:
                pass
            done.append("a")

    async def short_steps():
        for _ in range(10):
            async with loop_time.step("b"):
                done.append("b")
            await asyncio.sleep(0)

    async def run():
        await asyncio.gather(short_steps(), long_step(), long_step(), long_step())

    asyncio.run(run())
    assert done[-1] == "a"
