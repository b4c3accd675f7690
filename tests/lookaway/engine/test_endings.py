"""A real engine cannot be made to break its supervisor, so a stand-in is watched here."""

import asyncio
from types import SimpleNamespace

import aiohttp
import pytest

from lookaway.core.errors import EngineError
from lookaway.engine.endings import why_it_ended
from lookaway.engine.replica import Replica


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


def test_an_error_that_the_engine_survived_is_not_blamed(tmp_path):
    with Replica(tmp_path, {}, parent=tmp_path) as replica:
        replica.process.kill()
        replica.process.wait()
        replica.log_path.write_text("RuntimeError: out of memory, raised in forward\n")
        replica.note_alive()
        assert "too little memory" in str(replica.failure())
        replica.note_alive()
        with replica.log_path.open("a") as log:
            log.write("KeyError: raised in step\n")
        assert "stopped: KeyError: raised in step" in str(replica.failure())
