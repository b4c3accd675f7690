"""A real engine cannot be made to break its supervisor, so a stand-in is watched here."""

import asyncio
from types import SimpleNamespace

import aiohttp
import pytest

from lookaway.core.errors import EngineError
from lookaway.engine.endings import why_it_ended


@pytest.mark.parametrize(
    ("polls", "error", "cause"),
    [
        ([], KeyError("internal_states"), "KeyError: 'internal_states' (log: engine.log)"),
        ([], EngineError("it was silent"), "it was silent"),
        ([], None, "what its log says"),
        ([None, None], aiohttp.ServerDisconnectedError(), "what its log says"),
    ],
)
def test_the_true_cause_is_told(polls, error, cause):
    statuses = iter(polls)
    replica = SimpleNamespace(
        process=SimpleNamespace(poll=lambda: next(statuses, -9)),
        log_path="engine.log",
        failure=lambda: EngineError("what its log says"),
    )
    assert cause in str(asyncio.run(why_it_ended(replica, error)))
