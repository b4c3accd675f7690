"""Reasoning markers, in the running engine."""

import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw, withdrawn_at
from tests.support.images import noise
from tests.support.setups import on

one_token_markers = on(where=lambda setup: setup.family == "qwen3" and setup.logprobs)


def sample_with_marker(engine, marker, opening, after):
    """Six samples, each with the place where it first wrote the marker."""
    prompt = chat_prompt(IMAGE, "Well?", opening=opening)
    case = Case([noise(0)], mvw(after), prompt, 60, {"n": 6, "temperature": 1.0}, {marker: 3.0})
    token = engine.tokenizer.convert_tokens_to_ids(marker)
    return case, [(reply, reply["output_ids"].index(token)) for reply in engine.generate(case)]


@one_token_markers
def test_the_end_of_reasoning_withdraws_at_the_next_token(engine):
    case, samples = sample_with_marker(engine, "</think>", "<think>\n", after=500)
    for reply, end in samples:
        engine.assert_exact(case, reply, withdrawn_at(end + 1))
        assert reply["meta_info"]["vision"]["events"][0]["reason"] == "reasoning_end"


@one_token_markers
def test_counting_starts_where_the_model_opens_its_reasoning(engine):
    case, samples = sample_with_marker(engine, "<think>", "", after=25)
    assert any(start < 25 for _, start in samples)
    for reply, start in samples:
        engine.assert_exact(case, reply, withdrawn_at(start + 1 + 25 if start < 25 else 25))


@one_token_markers
def test_reasoning_that_the_template_closed_cannot_end_again(engine):
    case, samples = sample_with_marker(engine, "</think>", "<think>\n\n</think>\n\n", after=50)
    for reply, _ in samples:
        engine.assert_exact(case, reply, withdrawn_at(50))


@on(where=lambda setup: setup.family == "qwen2.5")
@pytest.mark.parametrize("thoughts", ["", "a/think>b<"])
def test_markers_of_several_tokens(engine, thoughts):
    reasoning = f"<think>{thoughts}</think>"
    case = Case([noise(1)], mvw(500), tokens=40, sampling={"regex": reasoning + "x{40}"})
    reply = engine.generate(case)
    assert reply["text"].startswith(reasoning)
    assert reply["meta_info"]["vision"]["events"] == [
        {"at": len(reasoning), "kind": "withdraw", "reason": "reasoning_end"}
    ]
