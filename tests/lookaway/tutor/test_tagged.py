"""The model's text is read as it is meant, or not at all."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.tutor import tagged
from lookaway.tutor.prompts import user_content
from lookaway.tutor.schema import Problem

CHECKED = "Student answer: 7\nFirst wrong step: {}\nFeedback: Good.\nVerdict: {}"


@pytest.mark.parametrize(
    "text",
    [
        "Step 1: a\nStep 2: b\n$$c$$\nAnswer: -3",
        "Sure!\n\n**Step 1:** a\n\n### step 2: b\n$$c$$\n\n**Final Answer**: -3.\n\nGood luck.",
        "- Step 1: a\r\n- Step 2: b\n$$c$$\n**Answer: -3**",
    ],
)
def test_a_solution_in_any_dress(text):
    reading = tagged.read("solve", text)
    assert ([step.text for step in reading.steps], reading.answer) == (["a", "b\n$$c$$"], "-3")


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("solve", "The answer is 3."),
        ("solve", "Step 1: a"),
        ("solve", "Answer: 3"),
        ("solve", "Step 1: a\nAnswer:"),
        ("solve", "Step 1: a\nStep 3: b\nAnswer: 3"),
        ("solve", "Step 1: a\nAnswer: 3\nAnswer: 4"),
        ("hint", "Hint 1: a"),
        ("check", CHECKED.format("none", "partly correct")),
        ("check", CHECKED.format("none", "incorrect\nVerdict: correct")),
    ],
)
def test_what_is_missing_or_said_twice_is_not_guessed(task, text):
    with pytest.raises(tagged.Unparsed):
        tagged.read(task, text)


@pytest.mark.parametrize(
    ("written", "wanted"),
    [("None.", None), ("Step 2: a slip", (2, "a slip")), ("3 + 4 is 7", (None, "3 + 4 is 7"))],
)
def test_the_first_wrong_step(written, wanted):
    step = tagged.read("check", CHECKED.format(written, "Incorrect.")).first_wrong_step
    assert (step and (step.number, step.text)) == wanted


@given(st.data(), st.sampled_from(["solve", "hint", "check"]))
def test_whatever_the_grammar_allows_is_read(data, task):
    alphabet = "".join(
        set("Step Answer Hint Student First wrong Feedback Verdict incorrect:.\n12345678")
    )
    text = data.draw(
        st.from_regex(re.compile(tagged.grammar(task, 2)), fullmatch=True, alphabet=alphabet)
    )
    reading = tagged.read(task, text)
    assert reading.steps or len(reading.hints) == 2 or reading.verdict


@pytest.mark.parametrize("task", ["solve", "hint", "check"])
def test_the_key_is_told_only_after_the_grader_has_decided(task):
    problem = Problem(question="Well?", key="8642", work_image="photo")
    assert "8642" not in str(user_content(task, problem, None))
    assert "8642" in str(user_content("check", problem, "incorrect"))


def test_the_model_is_told_what_the_grader_will_ask_of_its_answer():
    problem = Problem(question="Well?", unit="sit-ups", precision=0, form="decimal")
    text = user_content("solve", problem, None)[0]["text"]
    assert all(part in text for part in ("unit is: sit-ups", "answer: 0.", "form: decimal"))
