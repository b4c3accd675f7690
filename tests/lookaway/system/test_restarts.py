import asyncio
from types import SimpleNamespace

import pytest

from lookaway.system import restarts


def test_pauses_grow_while_a_child_keeps_failing_and_end_after_a_steady_run(monkeypatch):
    lifetimes, pauses, clock = [1, 1, 1, 1, 1, 600, 1], [], [0]

    async def run_once():
        clock[0] += lifetimes.pop(0)
        return "it stopped"

    async def sleep(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(restarts, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(restarts, "asyncio", SimpleNamespace(sleep=sleep))
    with pytest.raises(IndexError):
        asyncio.run(restarts.keep_running(run_once, longest_pause=10))
    assert pauses == [0, 1, 3, 7, 10, 0, 1]
