"""A retraction, at any moment, changes nothing that a request computes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, checked, mvw, restore, tvc, withdrawn_at
from tests.support.images import noise
from tests.support.setups import on, on_both_replays


@on_both_replays()
def test_retraction_before_and_after_withdrawal(engine, evict):
    case = Case([noise(0, 480, 320)], mvw(40), tokens=260)
    # The last leaves more to replay than one chunk holds.
    reply = engine.generate_with_retractions(case, [2, 45, 190], evict)
    assert reply["meta_info"]["num_retractions"] == 3
    engine.assert_exact(case, reply)


@on(where=lambda setup: setup.forces_retraction)
def test_retraction_at_every_distance_from_the_withdrawal(engine):
    cases = [Case([noise(after % 3)], mvw(after), tokens=36) for after in range(12)]
    replies = engine.assert_all_exact(cases)
    assert sum(reply["meta_info"]["num_retractions"] for reply in replies) >= 6


@on(where=lambda setup: setup.caches)
def test_replay_takes_no_hit_on_the_same_tokens_computed_with_the_image(engine):
    # The bias makes both write the same tokens, so the tree holds the replay's whole sequence.
    kept = Case([noise(1)], "off", tokens=120, bias={"a": 20.0})
    withdrawn = Case(kept.images, mvw(3), tokens=120, bias=kept.bias)
    tokens = engine.generate(kept)["output_ids"]
    reply = engine.generate_with_retractions(withdrawn, [70])
    assert reply["output_ids"] == tokens
    assert reply["meta_info"]["num_retractions"] == 1
    engine.assert_exact(withdrawn, reply)


@on(where=lambda setup: setup.caches and not setup.forces_retraction and setup.family == "qwen3")
def test_no_room_to_withdraw_retracts_and_is_never_late(engine):
    """Another request holds the image, and the pool has no room for a copy of the long text.

    The reasoning ends at once, which admission cannot foresee.
    """
    prompt = chat_prompt(IMAGE, "Quite a long question. " * 55, opening="<think>\n")
    holder = Case([noise(2)], "off", prompt, 60)
    waiter = Case(holder.images, mvw(500), prompt, bias={"</think>": 120.0})
    replies = engine.generate_together([holder, waiter])
    engine.assert_exact(holder, replies[0])
    engine.assert_exact(waiter, replies[1], withdrawn_at(1))
    assert [reply["meta_info"]["num_retractions"] for reply in replies] == [0, 1]


@on()
@pytest.mark.parametrize("retract_first", [False, True])
def test_abort_after_withdrawal_leaves_nothing_held(engine, retract_first):
    case = Case([noise(3)], mvw(2), tokens=1500)
    aborted = False
    for reply in engine.stream(engine.body(case) | {"rid": "doomed"}):
        if len(reply["output_ids"]) > 8 and not aborted:
            if retract_first:
                engine.retract_all()
            engine.post("/abort_request", {"rid": "doomed"})
            aborted = True
    assert reply["meta_info"]["finish_reason"]["type"] == "abort"
    engine.wait_until_nothing_is_held()


@on(where=lambda setup: setup.name.endswith("plain"))
def test_requests_that_make_way_for_an_urgent_one(engine):
    visions = [mvw(5), restore(3, 20, 150), tvc(10, after=4), "off", checked(tolerance=1e30)]
    cases = [Case([noise(seed)], vision, tokens=300) for seed, vision in enumerate(visions)]
    urgent = Case([noise(9)], mvw(2), chat_prompt(IMAGE, "Hm. " * 350), tokens=200)
    engine.slow_down(0.005)
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(engine.generate, case, priority=0) for case in cases]
        engine.wait_until(lambda load: load["num_used_tokens"] > 600)
        engine.assert_exact(urgent, engine.generate(urgent, priority=20))
    for case, reply in zip(cases, replies, strict=True):
        engine.assert_exact(case, reply.result())
    assert sum(reply.result()["meta_info"]["num_retractions"] for reply in replies) >= 1


@on(where=lambda setup: setup.name.endswith(("plain", "no-overlap-retracting")))
@pytest.mark.parametrize("vision", ["off", mvw(5)])
def test_a_retraction_does_not_move_the_least_length(engine, vision):
    sampling = {"ignore_eos": False, "min_new_tokens": 59}
    case = Case([noise(0)], vision, tokens=200, sampling=sampling, bias={"<|im_end|>": 50.0})
    reply = engine.generate_with_retractions(case, [10])
    assert reply["meta_info"]["num_retractions"] == 1
    assert len(reply["output_ids"]) == 60
