"""A full pool, filled on the forecast, gives the same results."""

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw, restore
from tests.support.images import noise
from tests.support.setups import POOL_TOKENS, on


def steady(setup):
    return setup.name.endswith(("plain", "page64", "mixed-chunk"))


@on(where=lambda setup: setup.name.endswith("plain"))
def test_requests_are_admitted_on_the_room_that_their_images_will_leave(engine):
    """Each has 300 tokens of image and 400 of answer, but never both."""
    cases = [Case([noise(seed, 640, 480)], mvw(100), tokens=400) for seed in range(4)]
    assert POOL_TOKENS < 3 * (300 + 400)
    replies = {}
    for reply in engine.stream(engine.batch_body(cases)):
        if reply["index"] not in replies:
            assert all(len(other["output_ids"]) < 100 for other in replies.values())
        replies[reply["index"]] = reply
    for index, case in enumerate(cases):
        reply = replies[index]
        engine.assert_exact(case, reply)
        assert reply["meta_info"]["num_retractions"] == 0


@on(where=lambda setup: steady(setup) and setup.has_host_memory)
def test_room_is_kept_for_restores(engine):
    """With the images away, all would fit. With the images back, they would not."""
    cases = [
        Case([noise(seed, 640, 480)], restore(2, 50, look_for=30), tokens=90) for seed in range(7)
    ]
    replies = engine.assert_all_exact(cases)
    assert [reply["meta_info"]["num_retractions"] for reply in replies] == [0] * 7


@on(where=steady)
def test_a_request_waits_if_it_would_have_no_room_to_withdraw(engine):
    image, prompt = noise(2), chat_prompt(IMAGE, "Quite a long question. " * 55)
    holder, waiter = Case([image], "off", prompt, 60), Case([image], mvw(3), prompt)
    replies = engine.assert_all_exact([holder, waiter])
    assert [reply["meta_info"]["num_retractions"] for reply in replies] == [0, 0]


@on(where=lambda setup: setup.name.endswith(("plain", "page64")))
def test_released_images_are_pruned_before_one_that_was_used_twice(engine):
    worksheet = Case([noise(0, 640, 480)], mvw(1), tokens=4)
    engine.generate(worksheet)
    hit = engine.generate(worksheet)["meta_info"]["cached_tokens"]
    photos = [Case([noise(seed, 640, 480)], mvw(1), tokens=4) for seed in range(1, 9)]
    for photo in photos:
        engine.generate(photo)
    reply = engine.generate(worksheet)
    engine.assert_exact(worksheet, reply)
    assert reply["meta_info"]["cached_tokens"] == hit > 250
    assert engine.generate(photos[0])["meta_info"]["cached_tokens"] < 64
