import pytest

from lookaway.completion.limiter import Limiter
from lookaway.core.errors import QueueFull


def test_bodies_past_the_memory_are_refused_until_one_leaves():
    limiter = Limiter(100, memory=10)
    with limiter.admit("") as second:
        with limiter.admit("") as first:
            first.take(body_bytes=8)
            with pytest.raises(QueueFull):
                second.take(body_bytes=3)
        second.take(body_bytes=10)
    assert (limiter.requests, limiter.body_bytes) == (0, 0)


def test_one_tenants_bodies_leave_memory_for_another():
    limiter = Limiter(100, memory=100)
    with limiter.admit("a") as first, limiter.admit("a") as second, limiter.admit("b") as other:
        first.take(body_bytes=100)
        other.take(body_bytes=25)
        with pytest.raises(QueueFull):
            second.take(body_bytes=1)
