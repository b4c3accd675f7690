"""Markers are found however the tokenizer cuts them."""

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.profiles import find_profile
from radix_ext.policy.reasoning import Phase, ReasoningTracker

QWEN, KIMI, LLAVA_COT = (
    find_profile([f"{name}ForConditionalGeneration"]).markers
    for name in ("Qwen3VL", "KimiVL", "Mllama")
)


@pytest.mark.parametrize("markers", [QWEN, KIMI, LLAVA_COT])
@given(data=st.data())
def test_a_marker_counts_at_the_token_that_completes_it(markers, data):
    near_misses = [markers.start[:-1] + " ", markers.end[:-1] + " ", markers.end[0], "é.\n"]
    filler = st.lists(st.sampled_from(near_misses), max_size=4).map("".join)
    parts = [data.draw(filler) + marker for marker in (markers.start, markers.end, "")]
    text = "".join(parts).encode()
    # A cut may fall inside a character.
    cuts = sorted({0, len(text), *data.draw(st.sets(st.integers(0, len(text))))})
    vocabulary = [text[start:stop] for start, stop in pairwise(cuts)]
    opened, closed, _ = accumulate(len(part.encode()) for part in parts)

    tracker = ReasoningTracker(markers, vocabulary, prompt=[])
    for token, (start, stop) in enumerate(pairwise(cuts)):
        assert tracker.feed(token) == (start < opened <= stop or start < closed <= stop)
        assert tracker.phase is list(Phase)[(stop >= opened) + (stop >= closed)]


@pytest.mark.parametrize(
    ("prompt", "phase"),
    [
        ("<|im_start|>assistant\n", Phase.UNOPENED),
        ("<|im_start|>assistant\n<think>\n", Phase.REASONING),
        ("<|im_start|>assistant\n<think>\n\n</think>\n\n", Phase.CLOSED),
        ("What is <think>?<|im_start|>assistant\n", Phase.UNOPENED),
        ("<|im_start|>assistant\n<think>a</think>b<|im_start|>assistant\n<think>", Phase.REASONING),
    ],
)
def test_the_starting_phase_comes_from_the_last_turn_of_the_prompt(prompt, phase):
    single_bytes = [bytes([byte]) for byte in range(256)]
    assert ReasoningTracker(QWEN, single_bytes, prompt.encode()).phase is phase
