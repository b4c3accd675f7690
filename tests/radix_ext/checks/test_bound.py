"""What `checked` sends is within its tolerance of what the model writes with the image in view."""

import math
from dataclasses import replace

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from radix_ext.policy.pacing import FIRST_BLOCK
from tests.support.engine import (
    QUESTION,
    TWO_IMAGES,
    Case,
    checked,
    mvw,
    report,
    total,
    withdrawn_at,
)
from tests.support.images import noise, oblongs
from tests.support.setups import CHECKED_SETUPS, PLAIN, on

STEADY = [setup for setup in CHECKED_SETUPS if not setup.forces_retraction]
"""Forced retraction drops most drafts before their checks, and has tests of its own."""
TOKENS = 40
SEEDED = {"temperature": 0.8, "sampling_seed": 7}
TRUNCATED = SEEDED | {"top_k": 12, "top_p": 0.9}
PENALISED = {"frequency_penalty": 0.7, "presence_penalty": 0.5}


def with_and_without_overlap(setup):
    return setup.name.endswith(("plain", "no-overlap", "mixed-chunk"))


def one_for_each_family(setup):
    return setup.name.endswith(("plain", "no-overlap", "family"))


def assert_equal_to_off(engine, cases):
    """Each is also held against the reference, which is all that half precision allows."""
    kept = [replace(case, vision="off", reject_at=()) for case in cases]
    replies = engine.generate_together(cases + kept)
    for case, reply, off in zip(cases, replies, replies[len(cases) :], strict=False):
        engine.assert_exact(case, reply)
        assert report(reply)["checks"]
        if engine.setup.gpu:
            continue
        assert reply["output_ids"] == off["output_ids"]
        if engine.setup.logprobs:
            assert log_probs(reply) == pytest.approx(log_probs(off), abs=engine.setup.tolerance)
    return replies[: len(cases)]


def log_probs(reply):
    return [entry[0] for entry in reply["meta_info"]["output_token_logprobs"]]


@on(*STEADY)
def test_at_tolerance_1_the_answer_is_offs(engine):
    """With nearly all of the image in view, blocks are accepted in part. With none, hardly ever."""
    cases = [
        Case([noise(0)], checked(0, tolerance=1, glimpse=0), QUESTION, TOKENS),
        Case([noise(0)], checked(5, glimpse=0.9), QUESTION, TOKENS, SEEDED),
        Case(oblongs(), checked(tolerance=1, glimpse=0.8), TWO_IMAGES, TOKENS, TRUNCATED),
    ]
    replies = assert_equal_to_off(engine, cases)
    assert total(replies, "rejections") >= 3


@on(*STEADY)
def test_at_tolerance_2_every_token_passes_and_with_no_checks_some_do_not(engine):
    cases = [
        Case([noise(0)], checked(), QUESTION, TOKENS),
        Case([noise(0)], checked(glimpse=0.75), QUESTION, TOKENS),
        Case(oblongs(), checked(glimpse=0.75), TWO_IMAGES, TOKENS),
        Case([noise(3)], checked(glimpse=0.5, tolerance=2), IMAGE, TOKENS, TRUNCATED),
    ]
    blind = replace(cases[0], vision=mvw(2, glimpse=0.125))
    *replies, unchecked = engine.generate_together([*cases, blind])
    for case, reply in zip(cases, replies, strict=True):
        engine.assert_exact(case, reply)
    assert total(replies, "rejections") >= 3
    assert engine.shortfalls(blind, unchecked).max() > math.log(2) + engine.setup.tolerance


@on(*CHECKED_SETUPS, where=lambda setup: one_for_each_family(setup) and not setup.gpu)
@pytest.mark.parametrize("sampling", [{}, SEEDED], ids=["greedy", "seeded"])
def test_the_first_token_to_be_rejected_is_the_first_of_the_draft_to_fail(engine, sampling):
    """The draft is what `mvw` writes. The tolerances lie just either side of its worst token."""
    blind = Case([noise(0)], mvw(2, glimpse=0.125), QUESTION, FIRST_BLOCK + 2, sampling)
    draft = engine.generate(blind)
    gap, worst = (value.item() for value in engine.shortfalls(blind, draft)[:-1].max(0))
    assert gap > 0.1
    cases = [replace(blind, vision=checked(tolerance=math.exp(gap + by))) for by in (0.01, -0.01)]
    passed, failed = engine.assert_all_exact(cases)
    assert passed["output_ids"][:-1] == draft["output_ids"][:-1]  # The check writes the last.
    assert report(passed)["rejections"] == 0
    assert failed["output_ids"][:worst] == draft["output_ids"][:worst]
    assert failed["output_ids"][worst] != draft["output_ids"][worst]
    assert engine.shortfalls(blind, failed)[worst] == 0


@on(*CHECKED_SETUPS, where=lambda setup: one_for_each_family(setup) and not setup.gpu)
def test_a_rejection_at_any_place_leaves_no_trace_in_the_next_draft(engine):
    """Every draft passes but for these places, so the answer shows what was drafted."""
    option = checked(1, glimpse=0, tolerance=1e30)
    places = [2, 3, 9, FIRST_BLOCK + 1, FIRST_BLOCK + 4]
    cases = [Case([noise(0)], option, QUESTION, at + 9, reject_at=[at]) for at in places]
    for at, case, reply in zip(places, cases, engine.assert_all_exact(cases), strict=True):
        events = [tuple(event.values()) for event in report(reply)["events"]]
        assert events[1:] == [(at, "restore", "rejection"), (at + 1, "withdraw", "look_for")]
        assert engine.shortfalls(case, reply)[at : at + 2].max() < engine.setup.tolerance
        drafted = engine.shortfalls(case, reply, withdrawn_at(at + 1))[at + 2 : -1]
        assert drafted.max() < engine.setup.tolerance


@on(PLAIN)
def test_a_check_chooses_the_glimpse_again(engine):
    case = Case([noise(0)], checked(0, glimpse=0.25, tolerance=1e30), QUESTION, 24, reject_at=[14])
    reply = engine.generate(case)
    assert engine.shortfalls(case, reply, withdrawn_at(0))[:14].max() < engine.setup.tolerance
    first_glimpse_again = [(0, "withdraw"), (0, "restore"), (15, "withdraw")]
    assert engine.shortfalls(case, reply, first_glimpse_again)[16:-1].max() > 0.1


@on(*CHECKED_SETUPS, where=with_and_without_overlap)
def test_penalties_biases_and_grammars_forget_what_was_dropped(engine):
    option = checked(tolerance=1, glimpse=0.8)
    cases = [
        Case([noise(0)], option, tokens=TOKENS, sampling=PENALISED, bias={"a": 12.0}),
        Case([noise(0)], option, tokens=TOKENS, sampling=SEEDED | {"repetition_penalty": 1.8}),
        Case([noise(1)], option, tokens=TOKENS, sampling=SEEDED | PENALISED | {"min_p": 0.2}),
        Case([noise(1)], option, tokens=TOKENS, forced="Hm. It shows noise.", reject_at=(6, 12)),
    ]
    replies = assert_equal_to_off(engine, cases)
    assert replies[3]["text"].startswith(cases[3].forced)
    assert total(replies, "rejections") >= 4


@on(*CHECKED_SETUPS, where=with_and_without_overlap)
def test_each_choice_has_its_own_seed_and_offs_tokens(engine):
    case = Case([noise(0)], checked(glimpse=0.8), tokens=24, sampling=TRUNCATED | {"n": 3})
    replies, kept = (engine.generate(each) for each in (case, replace(case, vision="off")))
    answers = [reply["output_ids"] for reply in replies]
    assert len(set(map(tuple, answers))) == 3
    assert engine.setup.gpu or answers == [reply["output_ids"] for reply in kept]
    assert total(replies, "rejections") >= 3


@on(PLAIN)
def test_with_no_seed_draft_and_check_still_meet_the_same_noise(engine):
    """With noise of their own they would seldom agree, and the image would hardly ever be away."""
    case = Case([noise(0)], checked(0, glimpse=0.999), tokens=40, sampling={"temperature": 4.0})
    replies = engine.generate_together([case] * 4)
    assert len({tuple(reply["output_ids"]) for reply in replies}) == 4
    assert total(replies, "rejections") < 4 <= total(replies, "checks")
    assert max(engine.error(case, reply, []) for reply in replies) < engine.setup.tolerance


@on(*STEADY, where=lambda setup: setup.caches)
def test_the_next_turn_finds_the_answer_in_the_cache_as_computed_with_the_image(engine):
    case = Case([noise(0)], checked(1, tolerance=1e30), QUESTION, 70, reject_at=[20])
    reply = engine.generate(case)
    assert report(reply)["checks"]
    follow_up = Case(case.images, None, f"{QUESTION}{reply['text']} Why?", 4)
    [next_turn] = engine.assert_all_exact([follow_up])
    if engine.setup.family != "qwen3.5":  # Its recurrent state is not kept.
        fed, page = reply["meta_info"]["prompt_tokens"] + case.tokens - 1, engine.setup.page_size
        assert next_turn["meta_info"]["cached_tokens"] == fed // page * page
