"""Withdrawal frees memory for others, and changes nothing for them."""

from itertools import accumulate

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw
from tests.support.images import noise
from tests.support.setups import POOL_TOKENS, on


def steady_cache(setup):
    return setup.caches and not setup.forces_retraction


@on(where=steady_cache)
def test_a_withdrawn_image_stays_whole_for_others(engine):
    image = noise(0, 480, 384)
    a, b = Case([image], mvw(2), tokens=12), Case([image], "off", tokens=40)
    reply_a, _ = engine.assert_all_exact([a, b])

    c = Case([image], mvw(8))
    follow_up = Case(
        [image], mvw(8), f"{a.prompt}{reply_a['text']}<|im_end|>\n{chat_prompt('Why?')}"
    )
    for case in (c, follow_up):
        reply = engine.generate(case)
        engine.assert_exact(case, reply)
        whole_prompt = reply_a["meta_info"]["prompt_tokens"] - engine.setup.page_size
        assert reply["meta_info"]["cached_tokens"] >= whole_prompt


@on(where=steady_cache)
def test_an_image_withdrawn_at_once_is_still_cached(engine):
    case = Case([noise(1, 480, 384)], mvw(0))
    engine.generate(case)
    meta = engine.generate(case)["meta_info"]
    assert meta["cached_tokens"] >= meta["prompt_tokens"] - engine.setup.page_size


@on(where=lambda setup: setup.caches)
def test_text_that_equals_a_withdrawn_prompt_gets_no_hit_on_it(engine):
    head = "<|im_start|>user\nLook: <|vision_start|>"
    withdrawn = Case([noise(2)], mvw(1), chat_prompt("Look: ", IMAGE, "What is it? " * 12))
    answer = engine.generate(withdrawn)["text"]

    text_only = Case([], None, withdrawn.prompt.replace("<|image_pad|>", "") + answer)
    reply = engine.generate(text_only)
    assert reply["meta_info"]["cached_tokens"] <= len(engine.tokenizer.encode(head))
    engine.assert_exact(text_only, reply)


@on(where=lambda setup: setup.page_size == 1 and steady_cache(setup))
def test_a_pool_too_small_for_all_runs_all_once_they_withdraw(engine):
    def most_at_once(vision):
        cases = [Case([noise(seed, 640, 640)], vision, tokens=80) for seed in range(8)]
        started, changes, replies = set(), [], {}
        for chunk in engine.stream(engine.batch_body(cases)):
            index = chunk["index"]
            changes.append((index not in started) - bool(chunk["meta_info"]["finish_reason"]))
            started.add(index)
            replies[index] = chunk
        for index, case in enumerate(cases):
            engine.assert_exact(case, replies[index])
            assert replies[index]["meta_info"]["num_retractions"] == 0
            assert 8 * replies[index]["meta_info"]["prompt_tokens"] > 1.5 * POOL_TOKENS
        return max(accumulate(changes))

    engine.slow_down(0.003)  # So that the stream shows each step.
    assert most_at_once("off") <= 4
    assert most_at_once(mvw(2)) == 8


@on(where=lambda setup: not setup.forces_retraction)
def test_the_only_holder_withdraws_in_a_full_pool(engine):
    """The copy of the text does not fit beside the original, so it lands on top of it."""
    case = Case([noise(3)], mvw(3), chat_prompt(IMAGE, "Quite a long question. " * 70))
    reply = engine.generate(case)
    assert reply["meta_info"]["prompt_tokens"] > 0.75 * POOL_TOKENS
    assert reply["meta_info"]["num_retractions"] == 0
    engine.assert_exact(case, reply)
