"""Withdrawal equals the masked reference, whatever else the scheduler is doing."""

import pytest
from PIL import Image

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw, withdrawn_at
from tests.support.images import noise, worksheet
from tests.support.setups import CHUNK_TOKENS, on


@on()
@pytest.mark.parametrize("after", [0, 1, 6])
def test_withdrawal_matches_the_reference(engine, after):
    case = Case([noise(after)], mvw(after))
    engine.assert_exact(case, engine.generate(case))


@on(where=lambda setup: setup.logprobs)
def test_one_token_late_does_not_match(engine):
    case = Case([noise(0)], mvw(7))
    reply = engine.generate(case)
    assert engine.error(case, reply, withdrawn_at(7)) < engine.setup.tolerance
    assert engine.error(case, reply, withdrawn_at(6)) > 1


@on()
def test_two_oblong_images_with_text_between(engine):
    prompt = chat_prompt("First ", IMAGE, " and, rather later, ", IMAGE, " Compare them.")
    case = Case([noise(1, 320, 96), noise(2, 64, 288)], mvw(3), prompt)
    engine.assert_exact(case, engine.generate(case))


@on()
def test_prompt_that_is_little_but_its_image(engine):
    case = Case([noise(3)], mvw(2), IMAGE)
    engine.assert_exact(case, engine.generate(case))


@on()
def test_long_head_and_chunk_boundaries_inside_the_image(engine):
    case = Case([noise(4, 640, 512)], mvw(4), chat_prompt("Preamble. " * 9, IMAGE, "Well?"))
    reply = engine.generate(case)
    assert reply["meta_info"]["vision"]["image_tokens"] > 2 * CHUNK_TOKENS
    engine.assert_exact(case, reply)


@on()
def test_every_request_in_a_batch_has_its_own_policy(engine):
    shared = noise(5)
    engine.assert_all_exact(
        [
            Case([shared], mvw(2), tokens=30),
            Case([shared], None, tokens=30),
            Case([shared], {"policy": "off", "after": 2}, tokens=20),
            Case([noise(6, 480, 320)], mvw(0), tokens=25),
            Case([noise(7)], mvw(9), tokens=11),
            Case([noise(8)], mvw(9), tokens=10),
            Case([noise(9)], mvw(0), tokens=1),
            Case([], mvw(1), chat_prompt("No picture here. " * 20)),
        ]
    )


@on(where=lambda setup: setup.logprobs)
def test_several_samples_share_a_prompt(engine):
    case = Case([noise(10)], mvw(4), sampling={"n": 3, "temperature": 1.0})
    replies = engine.generate(case)
    assert len({tuple(reply["output_ids"]) for reply in replies}) == 3
    for reply in replies:
        engine.assert_exact(case, reply)


@on()
def test_worksheets_that_differ_in_one_digit(engine):
    engine.assert_all_exact([Case([worksheet(digit)], mvw(5), tokens=8) for digit in range(10)])


@on()
def test_same_bytes_in_another_shape(engine):
    pixels = noise(11, 120, 80).tobytes()
    shapes = [Image.frombytes("RGB", size, pixels) for size in [(120, 80), (80, 120)]]
    # These two even have the same patches, in the same order.
    shapes += [Image.new("RGB", size, "teal") for size in [(448, 224), (224, 448)]]
    for image in shapes:
        case = Case([image], mvw(5), tokens=8)
        engine.assert_exact(case, engine.generate(case))


@on(where=lambda setup: setup.logprobs)
def test_prompt_log_probabilities_are_untouched(engine):
    def prompt_log_probs(vision):
        case = Case([noise(12)], vision)
        start = engine.reference.encode(case.prompt, case.images)["input_ids"].shape[1] - 10
        entries = engine.generate(case, logprob_start_len=start)["meta_info"][
            "input_token_logprobs"
        ]
        return [log_prob for log_prob, _, _ in entries[1:]]

    stock = prompt_log_probs(None)
    assert len(stock) == 9
    assert prompt_log_probs(mvw(0)) == pytest.approx(stock, abs=engine.setup.tolerance)
