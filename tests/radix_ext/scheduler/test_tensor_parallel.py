"""Every rank runs the hooks, and all must decide alike."""

from tests.support.engine import Case, checked, mvw, restore, total, tvc
from tests.support.images import noise
from tests.support.setups import TWO_RANKS, on


@on(TWO_RANKS)
def test_every_event_on_two_ranks_in_a_crowded_pool(engine):
    options = [mvw(2), tvc(5, pool=2), *[restore(1, 30, look_for=20), checked(tolerance=1e30)] * 2]
    cases = [Case([noise(n, 832, 832)], vision, tokens=60) for n, vision in enumerate(options)]
    engine.assert_all_exact(cases)


@on(TWO_RANKS)
def test_glimpses_and_checks_on_two_ranks(engine):
    """Each rank has one of the two heads, and the glimpse is chosen by both."""
    options = [
        mvw(2, glimpse=0.25),
        checked(tolerance=1),
        checked(),
        checked(glimpse=0.5),
    ]
    cases = [Case([noise(n)], vision, tokens=40) for n, vision in enumerate(options)]
    cases[-1].sampling = {"temperature": 0.8, "top_p": 0.9, "sampling_seed": 1}
    assert total(engine.assert_all_exact(cases), "rejections") >= 3
