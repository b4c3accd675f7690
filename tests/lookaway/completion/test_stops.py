"""A stop string applies to the answer alone."""

import pytest

from tests.support.engine import checked, mvw, tvc
from tests.support.images import noise
from tests.support.service import user

REASONING = "First this. Then that.\n"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("vision", "stop", "answer"),
    [
        ("off", "Then", "It is 4.\n"),
        ("off", "\n", "It is 4."),
        ("auto", ["this", "think", "<"], "It is 4.\nThen 5."),
        (mvw(1), ".", "It is 4"),
        (tvc(2), ".\nThen", "It is 4"),
        (checked(0), "Then", "It is 4.\n"),
    ],
)
def test_the_reasoning_comes_back_whole(service, vision, stop, answer, stream):
    reply = service.chat(user(noise(0), "think briefly"), vision=vision, stop=stop, stream=stream)
    parts = [chunk.choices[0].delta for chunk in reply] if stream else [reply.choices[0].message]
    assert "".join(getattr(part, "reasoning_content", None) or "" for part in parts) == REASONING
    assert "".join(part.content or "" for part in parts).lstrip() == answer
