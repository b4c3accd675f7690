"""When `auto` checks, without an engine."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.payoff import Load, Payoff

# Qwen3-VL-8B in bf16, on an H100.
PAYOFF = Payoff(400_000, 147_456, weight_bytes=17 * 10**9, parameters=85 * 10**8, on_cpu=False)


@pytest.mark.parametrize(
    ("load", "pays"),
    [
        (Load(1, 5_000, 4_096, False), False),
        (Load(8, 40_000, 32_768, False), False),
        (Load(40, 200_000, 163_840, False), True),
        (Load(200, 390_000, 8_192, False), True),
        (Load(8, 40_000, 32_768, True), True),
        (Load(1, 390_000, 8_192, False), False),
    ],
    ids=["idle", "light", "reads dominate", "short pool", "one waits", "alone in a short pool"],
)
def test_which_loads_pay(load, pays):
    assert PAYOFF.pays(load) == pays


def test_a_tiny_model_on_an_idle_engine_keeps_an_image_that_outweighs_it():
    tiny = replace(PAYOFF, slot_bytes=2048, weight_bytes=1 << 20)
    assert not tiny.pays(Load(1, 5_000, 4_096, False))


@pytest.mark.parametrize(
    ("image", "copied", "is_large"), [(1024, 50, True), (1023, 50, False), (2000, 2000, False)]
)
def test_which_images_are_large(image, copied, is_large):
    assert PAYOFF.is_large(image, copied) == is_large


def test_with_less_arithmetic_for_each_byte_an_image_must_be_larger():
    assert replace(PAYOFF, on_cpu=True).least_image_tokens > 4 * PAYOFF.least_image_tokens


loads = st.builds(
    Load, st.integers(0, 50), st.integers(0, 500_000), st.integers(0, 200_000), st.booleans()
)


@given(loads, loads)
def test_more_load_never_stops_it_paying(load, other):
    assert PAYOFF.pays(Load(*map(max, load, other))) >= PAYOFF.pays(load)
