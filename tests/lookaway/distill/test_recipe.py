"""What is kept of a teacher's answers, and where the image goes in again."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.distill.examples import Example
from lookaway.distill.judging import Response
from lookaway.distill.pipeline import Recipe, choose
from lookaway.distill.reflection import count_reflections, looks_in, prune
from lookaway.problems.keyed import KeyedProblem
from lookaway.tutor.schema import Problem

ITEM = KeyedProblem("1", "line 1", Problem(question="?", key="1"), [])
SENTENCES = ["It is 4. ", "Wait, is it? ", "Hmm, let me check.\n", "Await, ", "\u56db\u3002"]


def response(tokens, verdict="correct", reasoning=""):
    return Response(ITEM, reasoning, "Answer: 1", tokens, verdict)


def test_the_shortest_right_answer_is_kept():
    tries = [response(210, "incorrect"), response(900), response(300), response(205, "truncated")]
    outcome = choose(tries, Recipe())
    assert (outcome.response.tokens, outcome.resampled, outcome.dropped_at) == (300, True, None)


@pytest.mark.parametrize(
    ("tried", "stage"),
    [
        (response(199), "length"),
        (response(200), None),
        (response(8000), None),
        (response(8001), "length"),
        (response(300, "undecided"), "rejection"),
        (response(300, reasoning="Wait, no. " * 40), None),
        (response(300, reasoning="Wait, " * 26), "pruning"),
    ],
)
def test_the_papers_limits(tried, stage):
    assert choose([tried], Recipe()).dropped_at == stage


def test_pruning_cuts_loops_first_and_keeps_the_conclusion():
    chain = "Read it. Wait, A. Wait, B. Wait, A. Hmm, C. So 4. Wait, it is 5."
    assert prune(chain, 5) == chain
    assert prune(chain, 4) == "Read it. Wait, A. Wait, B. Hmm, C. So 4. Wait, it is 5."
    assert prune(chain, 2) == "Read it. Wait, A. Wait, it is 5."


@given(st.lists(st.sampled_from(SENTENCES), max_size=60), st.integers(1, 30))
def test_pruning_only_cuts_and_meets_the_quota(sentences, quota):
    chain = "".join(["Start. ", *sentences, ". Wait, done."])
    pruned, letters = prune(chain, quota), iter(chain)
    assert all(letter in letters for letter in pruned)
    assert (pruned[:7], pruned[-11:]) == ("Start. ", "Wait, done.")
    assert count_reflections(pruned) <= quota


@pytest.mark.parametrize(
    ("chain", "count", "marked"),
    [
        ("Hmm, a b c d. Wait, e f g h i. Hmm, j.", 1, "Hmm, a b c d. Wait,| e f g h i. Hmm, j."),
        ("One. Two three. Four five six.", 1, "One. Two three.| Four five six."),
        ("aa bb cc", 2, "aa| bb| cc"),
        ("word", 1, "word"),
        ("Wait, no.", 0, "Wait, no."),
    ],
)
def test_looks_follow_the_cues_nearest_to_even_parts(chain, count, marked):
    for look in reversed(looks_in(chain, count)):
        chain = f"{chain[:look]}|{chain[look:]}"
    assert chain == marked


@given(st.lists(st.sampled_from(SENTENCES), min_size=1), st.integers(0, 5), st.booleans())
def test_a_look_stays_at_its_place_under_any_markers(sentences, count, opened):
    chain = "".join(sentences)
    for part in ("reasoning", "answer"):
        fields = {"answer": "4", part: chain}
        example = Example(id="", question="", looks=looks_in(chain, count), **fields)
        text, looks = example.written("<a>", "</a>", opened)
        assert all(text[:b].endswith(chain[:a]) for a, b in zip(example.looks, looks, strict=True))
