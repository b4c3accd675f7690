"""The native SmolVLM class, on its real weights."""

from examples.late_question import ask_late
from lookaway.examples import draw_bar_chart
from tests.support.engine import Case, checked, mvw, report, restore, tvc, withdrawn_at
from tests.support.images import worksheet
from tests.support.setups import CHUNK_TOKENS, SMOLVLM_SETUPS, on

pytestmark = on(*SMOLVLM_SETUPS)


def prompt(text):
    return f"<|im_start|>User:{text}<end_of_utterance>\nAssistant:"


def test_withdrawal_matches_the_reference_and_one_token_late_does_not(engine):
    case = Case([draw_bar_chart()], mvw(6), prompt("<image>Describe this chart."), tokens=20)
    reply = engine.generate(case)
    engine.assert_exact(case, reply)
    assert engine.error(case, reply, withdrawn_at(5)) > 1.5 * max(engine.setup.tolerance, 0.05)

    meta = reply["meta_info"]
    assert meta["vision"]["image_tokens"] == 5 * 64 > 2 * CHUNK_TOKENS
    assert engine.generate(case)["meta_info"]["cached_tokens"] == meta["prompt_tokens"] - 1


def test_two_images_and_a_retraction(engine):
    images = [worksheet(3), draw_bar_chart()]
    case = Case(images, mvw(2), prompt("<image>And:<image>Compare these."), tokens=40)
    reply = engine.generate_with_retractions(case, [8])
    assert reply["meta_info"]["num_retractions"] == 1
    engine.assert_exact(case, reply)


def test_tiles_kept_restored_and_reprefilled(engine):
    text = prompt("<image>Describe this sum.")
    visions = "off", restore(1, 6), tvc(6), tvc(6, pool=4)
    engine.assert_all_exact([Case([worksheet(3)], vision, text) for vision in visions])


def test_a_glimpse_chosen_by_four_of_32_layers_and_checks_over_tiles(engine):
    text = prompt("<image>Describe this sum.")
    visions = [checked(0, glimpse=0, tolerance=1), checked()]
    # In half precision, rounding could give the reference another glimpse.
    visions += [] if engine.setup.gpu else [mvw(2, glimpse=0.125)]
    replies = engine.assert_all_exact([Case([worksheet(3)], vision, text) for vision in visions])
    assert report(replies[0])["rejections"]


def test_a_late_question_is_answered_rightly_only_under_checks(engine):
    for policy, is_right in (("off", True), ("mvw", False), ("checked", True)):
        assert ask_late(engine.replica, policy)["text"].endswith("The answer is 8.") == is_right
