"""What a teacher can say beside the key, and what a grade tells the teacher."""

import pytest
from pydantic import ValidationError

from lookaway.grading.judge import grade
from lookaway.grading.schema import Rubric

FRACTIONS = [r"$\frac{1}{4}$", r"$\frac{1}{2}$", "None of these"]


def verdict(answer, **rubric):
    return grade(Rubric(**rubric), answer).verdict


@pytest.mark.parametrize(
    ("form", "key", "right", "wrong"),
    [
        ("lowest terms", "6/8", "3/4", ["6/8", "0.75"]),
        ("Lowest_Terms", "2:3", "2 : 3", ["4:6"]),
        ("fraction", "0.75", "6/8", ["0.75", "75%"]),
        ("improper fraction", "1.5", "3/2", ["1 1/2"]),
        ("decimal", "3/4", "0,75", ["3/4", "75%", "7.5e-1"]),
        ("percentage", "0.75", "75 %", ["0.75", "3/4"]),
        ("mixed number", "7/3", "2⅓", ["7/3", "1 4/3"]),
        ("factorized", "2x^2 - 2", "2(x-1)(x+1)", ["2(x^2-1)", "(2x-2)(x+1)", "2x^2 - 2"]),
        ("factorised", "12", "2^2 * 3", ["12", "4 * 3"]),
        ("expanded", "(x+1)^2", "1 + 2x + x²", ["(x+1)(x+1)", "x(x+2) + 1", "x^2 + x + x + 1"]),
        ("standard form", "3200", "3.2e3", ["3200", "32 x 10^2", "0.32 x 10^4"]),
        ("cm", "1.5 m", "150 centimetres", ["1.5 m", "1 m 50 cm", "1.5"]),
        ("in m²", "2", "2 square metres", ["20000 cm2"]),
        ("any", "54", "9 x 6", ["9 x 7"]),
    ],
)
def test_a_form(form, key, right, wrong):
    assert verdict(right, key=key, form=form) == "correct"
    assert [verdict(answer, key=key, form=form) for answer in wrong] == ["incorrect"] * len(wrong)


@pytest.mark.parametrize(
    ("rubric", "right", "wrong"),
    [
        ({"key": "pi", "precision": 2}, "3.1416", "3.15"),
        ({"key": "2.5", "precision": 0}, "3", "2"),
        ({"key": "1.249", "precision": 1}, "1.251", "1.3"),
        ({"key": "10", "tolerance": 0.5}, "10.5", "10.51"),
        ({"key": "2 m", "tolerance": "5%"}, "191 cm", "189 cm"),
        ({"key": "(1, 2)", "tolerance": 0.1}, "(1.1, 1.9)", "(1.2, 2)"),
        ({"key": "1, 2, 3", "ordered": False}, "3, 1, 2", "3, 1, 1"),
        ({"key": "x = 1 or x = 2", "ordered": True}, "1, 2", "2, 1"),
        ({"key": ["1/2", "even chance"]}, "Even chance", "0.4 or 0.5"),
        ({"key": ["3", "-3"]}, "-3", "9"),
        ({"key": "18", "unit": "$, per year"}, "$18 per year", "$18 per day"),
        ({"key": "18", "unit": "sit-ups"}, "18 sit-ups", "19 sit-ups"),
        ({"key": "18", "unit": "T-shirts"}, "18 T-shirts", "19 T-shirts"),
        ({"key": "1.5", "unit": "kg"}, "1500 g", "1.5 g"),
    ],
)
def test_an_option(rubric, right, wrong):
    assert verdict(right, **rubric) == "correct"
    assert verdict(wrong, **rubric) != "correct"


@pytest.mark.parametrize(
    ("choices", "key", "answer", "wanted"),
    [
        (FRACTIONS, "B", "0.5", "correct"),
        (FRACTIONS, "1/2", "(B)", "correct"),
        (FRACTIONS, "B", r"\boxed{\textbf{(B) } \frac12}", "correct"),
        (FRACTIONS, "B", "So the answer is B (1/2).", "correct"),
        (FRACTIONS, "B", "The answer is (B).\n\nChoice (A) is incorrect.", "correct"),
        (FRACTIONS, "B", "B (1/4)", "undecided"),
        (FRACTIONS, "C", "It is the last one, so the answer is none of these.", "correct"),
        (FRACTIONS, "B", "1/4", "incorrect"),
        (FRACTIONS, "B", "7", "incorrect"),
        (FRACTIONS, "7", "A", "undecided"),
        (["Yes", "No"], "No", "Therefore, the answer is B (No).", "correct"),
        (["Yes", "No"], "No", "Yes, it is taller.", "incorrect"),
        (["(c)", "(a)", "(b)"], "(b)", "C", "correct"),
        (["(c)", "(a)", "(b)"], "(b)", "B", "incorrect"),
        (["(c)", "(a)", "(b)"], "(C) (b)", "C", "correct"),
        (["C", "A", "B"], "A", "A", "undecided"),
        (["C", "A", "B"], "(B) A", "(B) A", "correct"),
    ],
)
def test_choices_by_letter_or_by_text(choices, key, answer, wanted):
    assert verdict(answer, key=key, choices=choices) == wanted


def test_each_labelled_part_has_its_verdict():
    result = grade(Rubric(key="a) 3 cm b) 1/3 c) even d) 7"), "(a) 30 mm (b) 0.33 (c) odd")
    assert [(part.label, part.verdict) for part in result.parts] == [
        ("a", "correct"),
        ("b", "undecided"),
        ("c", "incorrect"),
        ("d", "incorrect"),
    ]
    assert (result.verdict, result.answer_read) == ("incorrect", "a) 30 mm b) 0.33 c) odd")
    assert result.parts[3].reason == "This part is missing."


def test_a_reason_says_what_was_read_and_what_is_wrong():
    result = grade(Rubric(key="3/4", question="Simplify 9/12."), "I think it is 6/8, miss")
    assert result.answer_read.startswith("6/8")
    assert "Its value is right, but it is not" in result.reason


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"form": "lowest"}, "or a unit such as cm"),
        ({"tolerance": "a bit"}, "an amount such as 0.5"),
        ({"tolerance": -1}, "cannot be negative"),
        ({"key": []}, "at least 1"),
    ],
)
def test_a_bad_option_is_refused(fields, cause):
    with pytest.raises(ValidationError, match=cause):
        Rubric(**fields)
