"""Requests of other tenants and priorities delay a request little, and never change its result."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, checked, mvw, tvc
from tests.support.images import noise
from tests.support.setups import ALL_RANDOM_SETUPS, CHUNK_TOKENS, on

ranked = on(*ALL_RANDOM_SETUPS, where=lambda setup: setup.has_priorities)
steady = on(*ALL_RANDOM_SETUPS, where=lambda s: s.has_priorities and not s.forces_retraction)
plain = on(where=lambda setup: setup.name.endswith("plain"))
FIRST, SECOND = ({"cache_salt": name, "priority": 20} for name in ("first", "second"))
BATCH = FIRST | {"priority": 0}


def text(words, tokens, seed="a"):
    return Case([], "off", chat_prompt(seed, "Hm. " * words), tokens)


def retractions(replies):
    return sum(reply["meta_info"]["num_retractions"] for reply in replies)


@contextmanager
def under_way(engine, cases, sender, condition, seconds_a_step=0.02):
    """Yields their future replies. They run slowly until the block ends."""
    body = engine.batch_body(cases) | sender
    engine.slow_down(seconds_a_step)
    with ThreadPoolExecutor() as pool:
        replies = pool.submit(lambda: engine.post("/generate", body).json())
        try:
            engine.wait_until(condition)
            yield replies
        finally:
            engine.slow_down(None)


@steady
@pytest.mark.parametrize("full", ["places", "slots"])
def test_a_tenant_that_fills_the_engine_makes_way_for_another(engine, full):
    flood = [text(1, 70, str(n)) for n in range(17)]
    if full == "slots":
        flood = [text(80, 70, str(n)) for n in range(6)]
    newcomer = Case([noise(0, 480, 320)], mvw(1), tokens=3)

    def is_full(load):
        places = load["num_running_reqs"] >= 16
        return load["num_waiting_reqs"] and (places or load["num_used_tokens"] > 1700)

    with under_way(engine, flood, FIRST, is_full, 0.05) as replies:
        reply = engine.generate(newcomer, **SECOND)
    engine.assert_exact(newcomer, reply)
    assert 1 <= retractions(replies.result()) <= 2
    for case, other in zip(flood, replies.result(), strict=True):
        if retractions([other]):
            engine.assert_exact(case, other)


@plain
def test_a_tenant_with_one_huge_request_takes_turns(engine):
    huge, newcomer = text(440, 200), text(80, 3)
    with under_way(engine, [huge], FIRST, lambda load: load["num_running_reqs"], 0.01) as replies:
        engine.assert_exact(newcomer, engine.generate(newcomer, **SECOND))
    [reply] = replies.result()
    assert retractions([reply]) == 1
    engine.assert_exact(huge, reply)


@plain
def test_nobody_is_retracted_if_that_would_not_make_room(engine):
    """The other chat holds too much, with or without the batch items."""
    items, chats = [text(5, 100, str(n)) for n in range(4)], [text(250, 60), text(260, 2, "b")]
    with (
        under_way(
            engine, items, BATCH, lambda load: load["num_running_reqs"] == 4, 0.04
        ) as replies,
        under_way(engine, chats, FIRST, lambda load: load["num_running_reqs"] == 5),
    ):
        pass
    assert retractions(replies.result()) == 0


@ranked
@pytest.mark.parametrize("sender", [BATCH, FIRST], ids=["batch item", "other tenant"])
def test_a_chat_goes_in_between_the_chunks_of_a_long_prompt(engine, sender):
    prompt = chat_prompt("Hm. " * 60, IMAGE, "Hm. " * 240)
    long = Case([noise(0, 480, 320)], mvw(2), prompt, tokens=4)
    chat = Case([noise(1, 480, 320)], "off", tokens=1)

    def has_begun(load):
        return load["num_used_tokens"] >= 2 * CHUNK_TOKENS

    with under_way(engine, [long], sender, has_begun, 0.25) as replies:
        reply = engine.generate(chat, **SECOND)
        assert not replies.done()
    engine.assert_exact(chat, reply)
    [paused] = replies.result()
    engine.assert_exact(long, paused)
    assert retractions([paused]) >= 1
    assert paused["meta_info"]["cached_tokens"] == 0


@on(where=lambda setup: setup.name.endswith(("plain", "mixed-chunk")))
def test_penalties_do_not_depend_on_what_else_arrives(engine):
    penalties = [{"frequency_penalty": 0.8}, {"repetition_penalty": 1.6}, {"presence_penalty": 1}]
    cases = [
        Case([noise(0)], vision, tokens=40, sampling=sampling)
        for vision, sampling in zip((None, "off", checked(tolerance=1)), penalties, strict=True)
    ]
    with under_way(engine, cases, FIRST, lambda load: load["num_running_reqs"], 0.005) as replies:
        for seed in count():
            engine.generate(text(1, 2, str(seed)), **FIRST)
            if replies.done():
                break
    assert seed >= 1
    for case, reply in zip(cases, replies.result(), strict=True):
        engine.assert_exact(case, reply)


@on(*ALL_RANDOM_SETUPS, where=lambda setup: setup.name.endswith(("plain", "qwen3.5-family")))
@pytest.mark.parametrize("vision", [mvw(3), tvc(5, after=2)])
def test_each_choice_sees_every_image(engine, vision):
    case = Case([noise(0), noise(1)], vision, chat_prompt(IMAGE, " and ", IMAGE), tokens=8)
    body = engine.body(case)
    body["sampling_params"]["n"] = 2
    replies = engine.post("/generate", body).json()
    assert len(replies) == 2
    for reply in replies:
        engine.assert_exact(case, reply)
