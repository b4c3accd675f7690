"""Every rank runs the hooks, and all must decide alike."""

from tests.support.engine import Case, mvw, restore, tvc
from tests.support.images import noise
from tests.support.setups import Setup, on

TWO_RANKS = Setup(
    "cpu-qwen3-two-ranks", "qwen3-two-heads", {"tp_size": 2}, {"SGLANG_CPU_OMP_THREADS_BIND": "0|1"}
)


@on(TWO_RANKS)
def test_every_event_on_two_ranks_in_a_crowded_pool(engine):
    options = [mvw(2), tvc(5, pool=2), *[restore(1, 30, look_for=20)] * 4]
    cases = [Case([noise(n, 832, 832)], vision, tokens=60) for n, vision in enumerate(options)]
    engine.assert_all_exact(cases)
