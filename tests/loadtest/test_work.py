"""The seeded work, and the lengths of its answers."""

import itertools
import math
from random import Random
from statistics import NormalDist, fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadtest.traffic.bodies import Bodies
from loadtest.traffic.plan import SCENARIOS, Phase, Plan
from loadtest.traffic.work import arrival_times, visits
from lookaway.bench.lengths import LONGEST, MIXTURE, draw_length

seeds = st.integers(0, 1 << 32)


def test_lengths_follow_the_fit():
    random = Random(0)
    lengths = [draw_length(random, 1) for _ in range(20_000)]
    for tokens in (100, 300, 1000, 3000, 5000, 7000):
        share = sum(
            weight * NormalDist(math.log(median), sigma).cdf(math.log(tokens))
            for weight, median, sigma in MIXTURE
        )
        assert fmean(length <= tokens for length in lengths) == pytest.approx(share, abs=0.01)
    assert fmean(lengths) == pytest.approx(2815, rel=0.02)  # The mean of the source's answers.
    assert max(lengths) == LONGEST


@given(seeds, st.floats(0, 1))
def test_the_scale_shrinks_each_length(seed, scale):
    whole, shrunk = (draw_length(Random(seed), by) for by in (1, scale))
    assert shrunk >= 2
    assert shrunk == pytest.approx(max(whole * scale, 2), abs=1)


@given(st.sampled_from(list(SCENARIOS)), seeds, st.integers(10, 60))
def test_the_work_is_bounded_and_follows_the_seed(name, seed, requests):
    work, again, other = (
        list(visits(Plan(name, seed=each, requests=requests))) for each in (seed, seed, seed + 1)
    )
    assert work == again != other
    assert sum(len(visit.turns) for visit in work) == requests


def test_policies_get_the_same_requests_about_images_of_their_own():
    plan = Plan("chat", image_size=(64, 64))
    visit = next(visit for visit in visits(plan) if len(visit.turns) > 1)
    off, auto, mvw = (Bodies(Phase(plan, policy)).of(visit, 1) for policy in plan.policies)
    assert off.pop("vision") == {"policy": "off"}
    assert auto["vision"] == {"policy": "auto"}
    assert mvw.pop("vision") == {"policy": "mvw", "after": 500}
    assert off["messages"][0]["content"].pop(0) != mvw["messages"][0]["content"].pop(0)
    assert off == mvw


def test_arrivals_come_at_their_rate():
    *_, last = itertools.islice(arrival_times(0, per_second=8), 10_000)
    assert 10_000 / last == pytest.approx(8, rel=0.03)
