"""Exactness in bf16, which is what users get on a GPU and on a CPU that has it.

Rounding alone moves the log-probabilities, so the bound comes from how far the same engine is from
the fp32 reference when no request has the option.
"""

import pytest

from tests.support.engine import Case, checked, mvw, restore, total, tvc, withdrawn_at
from tests.support.images import noise
from tests.support.setups import Setup, on

BF16 = {"dtype": "bfloat16"}
SETUPS = [Setup("cpu-qwen3-bf16", "qwen3", BF16), Setup("gpu-qwen3-bf16", "qwen3", BF16, gpu=True)]
TOKENS = 40


@pytest.fixture
def bound(engine):
    assert engine.client.get("/server_info").json()["dtype"] == "bfloat16"
    cases = [Case([noise(seed)], tokens=TOKENS) for seed in range(6)]
    replies = engine.generate_together(cases)
    stock = max(engine.error(case, reply, []) for case, reply in zip(cases, replies, strict=True))
    engine.post("/flush_cache?timeout=30")
    return 3 * stock


@on(*SETUPS)
def test_each_change_of_view_is_as_exact_as_stock_decoding(engine, bound):
    options = [mvw(0), mvw(6), restore(2, 9, 20), tvc(8), tvc(12, after=3, pool=2), "off"]
    cases = [Case([noise(n % 3)], option, tokens=TOKENS) for n, option in enumerate(options)]
    for case, reply in zip(cases, engine.generate_together(cases), strict=True):
        engine.assert_exact(case, reply, tolerance=bound)


@on(*SETUPS)
def test_checks_are_as_exact(engine, bound):
    options = [checked(tolerance=1), checked(glimpse=0.9), checked(tolerance=1e30)]
    cases = [Case([noise(n)], option, tokens=TOKENS) for n, option in enumerate(options)]
    replies = engine.generate_together(cases)
    for case, reply in zip(cases, replies, strict=True):
        engine.assert_exact(case, reply, tolerance=bound)
    assert total(replies, "rejections") >= 2
    assert engine.shortfalls(cases[2], replies[2]).max() > 2 * bound


@on(*SETUPS)
def test_a_replay_is_as_exact(engine, bound):
    case = Case([noise(1)], restore(2, 9), tokens=2 * TOKENS)
    reply = engine.generate_with_retractions(case, [16], evict=True)
    assert reply["meta_info"]["num_retractions"] == 1
    engine.assert_exact(case, reply, tolerance=bound)


@on(*SETUPS)
def test_the_bound_is_too_tight_for_a_withdrawal_one_token_late(engine, bound):
    case = Case([noise(0)], mvw(7))
    reply = engine.generate(case)
    assert engine.error(case, reply, withdrawn_at(7)) < bound
    assert engine.error(case, reply, withdrawn_at(6)) > 2 * bound
