import pytest

from lookaway.completion.limiter import Limiter
from lookaway.core.errors import QueueFull


def test_bodies_past_the_memory_are_refused_until_one_leaves():
    limiter = Limiter(100, memory=10)
    with limiter.admit() as second:
        with limiter.admit() as first:
            first.take(body_bytes=8)
            with pytest.raises(QueueFull):
                second.take(body_bytes=3)
        second.take(body_bytes=10)
    assert (limiter.requests, limiter.body_bytes) == (0, 0)
