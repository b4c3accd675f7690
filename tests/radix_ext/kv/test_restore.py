"""A restored image is the original, wherever it comes from."""

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw, restore
from tests.support.images import noise
from tests.support.setups import POOL_TOKENS, on, on_both_replays

# Long enough that the image does not reach into the last page, which the tree never takes.
QUESTION = chat_prompt(IMAGE, "What does it show? " * 4)


def steady(setup):
    return not setup.forces_retraction


def cost(reply):
    meta = reply["meta_info"]
    return meta["num_retractions"], meta["vision"]["recomputed_tokens"]


@on()
def test_restores_match_the_reference(engine):
    two = chat_prompt("First ", IMAGE, " and, rather later, ", IMAGE, " Compare them.")
    engine.assert_all_exact(
        [
            Case([noise(0)], restore(2, 6)),
            Case([noise(1, 320, 96), noise(2, 64, 288)], restore(0, 1, 3, look_for=1), two),
            Case([noise(3)], restore(3, 1, 3, 9, 11), IMAGE, tokens=20),
            Case([noise(4, 640, 512)], restore(1, 5, look_for=100)),
        ]
    )


@on(where=lambda setup: setup.logprobs)
def test_a_restore_one_token_late_does_not_match(engine):
    case = Case([noise(0)], restore(2, 7))
    late = [(2, "withdraw"), (6, "restore"), (11, "withdraw")]
    assert engine.error(case, engine.generate(case), late) > 1


@on(where=steady)
def test_an_image_in_the_tree_or_on_the_host_is_not_recomputed(engine):
    case = Case([noise(0)], restore(2, 6), QUESTION)
    reply = engine.generate(case)
    engine.assert_exact(case, reply)
    assert cost(reply) == (0, 0)


@on(where=steady)
def test_an_image_that_the_tree_has_dropped(engine):
    """It comes from the host, and is recomputed only without one."""
    case = Case([noise(0, 640, 640)], restore(1, 150), QUESTION, tokens=160)
    # Each of these needs the room of the image that the one before it withdrew.
    crowd = [Case([noise(seed, 1280, 960)], restore(0), tokens=3) for seed in (1, 2)]
    reply, *_ = engine.assert_all_exact([case, *crowd])
    retractions, recomputed = cost(reply)
    if engine.setup.has_host_memory:
        assert (retractions, recomputed) == (0, 0)
    else:
        assert retractions == 1
        assert recomputed > 400 + 150


@on(where=lambda setup: not setup.caches and not setup.gpu)
def test_host_memory_is_bounded_and_one_copy_serves_all(engine):
    """There is no tree, and the host has room for one of these images."""
    cases = [Case([noise(seed, 640, 640)], restore(1, 9)) for seed in (0, 0, 1)]
    for _ in range(2):  # Finished requests leave no copy behind.
        assert [cost(reply)[0] for reply in engine.assert_all_exact(cases)] == [0, 0, 1]
        cases = [Case([noise(seed, 640, 640)], restore(1, 9)) for seed in (2, 2, 3)]


@on(where=lambda setup: setup.caches and steady(setup))
def test_requests_that_restore_one_image_share_it_again(engine):
    image = noise(0, 896, 896)
    cases = [Case([image], restore(n, 20, look_for=10 + n), QUESTION, 40) for n in range(4)]
    for reply in engine.assert_all_exact(cases):
        assert 4 * reply["meta_info"]["vision"]["image_tokens"] > POOL_TOKENS
        assert cost(reply) == (0, 0)


@on(where=lambda setup: setup.page_size != 16)  # That one, retracting too, would take a minute.
def test_every_request_asks_at_once_and_there_is_room_for_two(engine):
    """By a cue, because admission keeps room for `revisit_at`."""
    cue, vision = "Hm. " * 6 + "Look at the image", mvw(1, max_revisits=1, look_for=20)
    cases = [Case([noise(n, 832, 832)], vision, tokens=70, forced=cue) for n in range(5)]
    replies = engine.generate_together(cases)
    for case, reply in zip(cases, replies, strict=True):
        at = engine.tokens_through(cue, reply)
        engine.assert_exact(case, reply, [(1, "withdraw"), (at, "restore"), (at + 20, "withdraw")])
    assert any(cost(reply)[0] for reply in replies)


@on_both_replays()
def test_retraction_during_and_after_a_restore(engine, evict):
    case = Case([noise(0, 480, 320)], restore(3, 20, 110, look_for=60), tokens=220)
    reply = engine.generate_with_retractions(case, [25, 85, 175], evict)
    assert cost(reply)[0] >= 3
    engine.assert_exact(case, reply)


@on(where=lambda setup: setup.forces_retraction)
def test_retraction_at_every_distance_from_a_restore(engine):
    cases = [Case([noise(n % 2)], restore(n % 3, 3 + n, look_for=3), tokens=36) for n in range(12)]
    assert sum(cost(reply)[0] for reply in engine.assert_all_exact(cases)) >= 6
