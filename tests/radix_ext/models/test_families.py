"""Every policy on every family."""

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import TWO_IMAGES, Case, mvw, restore, tvc
from tests.support.images import noise, oblongs
from tests.support.setups import FAMILY_SETUPS, on

every_family = on(*FAMILY_SETUPS)
cross_attention = on(*FAMILY_SETUPS, where=lambda setup: setup.family == "mllama")
self_attention = on(*FAMILY_SETUPS, where=lambda setup: setup.family != "mllama")


def in_reasoning(engine):
    markers = engine.profile.markers
    return f"Look: {IMAGE} What does it show? Think it over.{markers.turn}\n{markers.start}"


@every_family
def test_off_mvw_and_restores_in_one_batch(engine):
    prompt = in_reasoning(engine)
    cases = [
        Case([noise(0)], "off", prompt),
        Case([], mvw(1), f"{engine.tokenizer.bos_token or ''}No picture here."),
        Case([noise(0)], mvw(0), prompt),
        Case([noise(0)], restore(2, 6), prompt),
        Case(oblongs(), restore(1, 3, 9), TWO_IMAGES),
    ]
    replies = engine.assert_all_exact(cases)
    assert engine.error(cases[2], replies[2], [(1, "withdraw")]) > 1.5 * engine.setup.tolerance
    engine.assert_all_exact(cases)  # Now from the cache.


@every_family
@pytest.mark.parametrize("evict", [False, True], ids=["cached", "evicted"])
def test_a_restore_and_retractions(engine, evict):
    case = Case(oblongs(), restore(3, 20, look_for=40), TWO_IMAGES, tokens=100)
    reply = engine.generate_with_retractions(case, [25, 65], evict)
    assert reply["meta_info"]["num_retractions"] >= 2
    engine.assert_exact(case, reply)


@every_family
def test_mvw_restores_at_a_cue_and_for_the_answer(engine):
    cue, end = "Hm. Looking at the image", engine.profile.markers.end
    vision = mvw(2, revisit="restore", look_for=3, for_answer=True)
    case = Case([noise(0)], vision, in_reasoning(engine), 60, forced=f"{cue} now.{end}")
    reply = engine.generate(case)
    looks, answers = (engine.tokens_through(text, reply) for text in (cue, case.forced))
    changes = [(2, "withdraw"), (looks, "restore"), (looks + 3, "withdraw"), (answers, "restore")]
    engine.assert_exact(case, reply, changes)
    reasons = [event["reason"] for event in reply["meta_info"]["vision"]["events"]]
    assert reasons == ["after", "cue", "look_for", "for_answer"]


# Qwen3.5's recurrent layers would take minutes over this many tokens on a CPU. Qwen2-VL has
# the markers and positions of Qwen2.5-VL.
@on(*FAMILY_SETUPS, where=lambda setup: setup.family not in ("mllama", "qwen3.5", "qwen2"))
def test_tvc_reprefills_once_at_the_first_cue_past_m(engine):
    thoughts = "Wait, " + "so " * 170 + "Alternatively,"
    case = Case([noise(0)], "tvc", in_reasoning(engine), 560, forced=f"{thoughts} no. Wait,")
    reply = engine.generate(case)
    engine.assert_exact(case, reply, [(engine.tokens_through(thoughts, reply), "reprefill")])


@self_attention
def test_pooling_two_oblong_images(engine):
    engine.assert_all_exact([Case(oblongs(), tvc(4, pool=pool), TWO_IMAGES) for pool in (1, 2, 4)])


@cross_attention
def test_reprefill_is_refused_by_name(engine):
    response = engine.client.post("/generate", json=engine.body(Case([noise(0)], "tvc", IMAGE)))
    assert response.status_code == 400
    assert "re-prefill does not support LLaVA-CoT" in response.text


@on(*FAMILY_SETUPS, where=lambda setup: setup.family in ("mllama", "qwen3.5"))
def test_only_the_two_layers_of_four_that_read_the_image_save_reads(engine):
    report = engine.generate(Case([noise(0)], mvw(2), IMAGE, 6))["meta_info"]["vision"]
    assert report["kv_reads_kept"] - report["kv_reads"] == 3 * 2 * report["image_tokens"]
