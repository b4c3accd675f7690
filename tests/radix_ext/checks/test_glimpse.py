"""`mvw` with a glimpse equals a reference that chooses the glimpse by itself.

Only in fp32: in half precision, rounding would change which token is the last to stay.
"""

import math
from dataclasses import replace

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import QUESTION, TWO_IMAGES, Case, mvw, report, restore
from tests.support.images import noise, oblongs
from tests.support.setups import ALL_RANDOM_SETUPS, FAMILY_SETUPS, on


@on(*ALL_RANDOM_SETUPS, where=lambda setup: not setup.gpu)
def test_glimpses_match_the_reference_and_leave_the_cache_whole(engine):
    cases = [
        Case([noise(0)], mvw(20, glimpse=0.125), QUESTION, 28),
        Case([noise(0)], mvw(0, glimpse=0.5), QUESTION),
        Case([noise(0)], mvw(3, glimpse=0.001), IMAGE),
        Case([noise(0)], mvw(3, glimpse=0.999), QUESTION),
        Case(oblongs(), restore(2, 6) | {"glimpse": 0.3}, TWO_IMAGES),
    ]
    for case, reply in zip(cases, engine.assert_all_exact(cases), strict=True):
        counts = report(reply)
        share, size = case.option["glimpse"], counts["image_tokens"]
        assert counts["glimpse_tokens"] == min(math.ceil(share * size), size - 1)
        assert counts["checks"] == 0
    engine.assert_all_exact([cases[0], cases[4], Case([noise(0)], "off", QUESTION)])


@on(*FAMILY_SETUPS, where=lambda setup: not setup.gpu)
def test_a_glimpse_of_one_token_fewer_does_not_match(engine):
    case = Case([noise(0)], mvw(2, glimpse=0.25), QUESTION)
    reply = engine.generate(case)
    engine.assert_exact(case, reply)
    counts = report(reply)
    smaller = mvw(2, glimpse=(counts["glimpse_tokens"] - 1.5) / counts["image_tokens"])
    error = engine.error(replace(case, vision=smaller), reply, case.changes)
    assert error > 20 * engine.setup.tolerance


@on(*FAMILY_SETUPS, where=lambda setup: not setup.gpu)
def test_a_replay_keeps_the_glimpse(engine):
    case = Case(oblongs(), restore(3, 20, look_for=10) | {"glimpse": 0.25}, TWO_IMAGES, 80)
    reply = engine.generate_with_retractions(case, [8, 36], evict=True)
    assert reply["meta_info"]["num_retractions"] >= 2
    engine.assert_exact(case, reply)


@on(where=lambda setup: setup.forces_retraction and not setup.gpu)
def test_retraction_at_every_distance_from_the_choice(engine):
    cases = [Case([noise(n % 2)], mvw(n, glimpse=0.25), tokens=30) for n in range(12)]
    replies = engine.assert_all_exact(cases)
    assert sum(reply["meta_info"]["num_retractions"] for reply in replies) >= 6
