"""Hints that give an answer away, and hints that do not."""

import pytest

from lookaway.grading.leaks import gives_away
from lookaway.grading.schema import Rubric


@pytest.mark.parametrize(
    ("key", "harmless", "leaks"),
    [
        (
            "12",
            "Multiply 3 by 4.",
            ["It comes to twelve", r"You get $\frac{24}{2}$.", "3 x 4 = 12"],
        ),
        ("12", "A side is 120 or 1.12 long.", ["答案是十二。"]),
        ("12 cm", "Measure it in cm.", ["You should get 12.", "It is 0.12 m long."]),
        ("0.5", "Count the outcomes.", [r"So $p = \frac{1}{2}$.", "It is 50%."]),
        ("4, 6", "There are two answers.", ["One of them is 6.", "Start with 4."]),
        ("x = 2 or x = 3", "Factorise the left side.", ["One root is x=3.", "Try 2."]),
        ("a) 14 b) 5/8", "Do part a first.", ["For b you get 0.625."]),
        ("7 R2", "How often does 5 go into 37?", ["The remainder is 2."]),
        ("(8, -3)", "Read x before y.", ["Its y is -3."]),
        ("x > 9", "Undo the addition.", ["The boundary is 9."]),
        ("2x+1", "Collect like terms.", ["Try 1 + 2x here."]),
        ("(x+4)(x+5)", "Which numbers multiply to 20?", ["One factor is x + 4."]),
        ("3:45 pm", "Count on in quarters of an hour.", ["It ends at 15:45."]),
        ("B", "Rule out the largest first.", ["Look at option B.", "B is best.", "Try (b)."]),
        ("A", "A triangle has three sides.", ["It is A."]),
        ("Isabella", "Compare the rows.", ["Look at Isabella's row."]),
        ("red and blue", "Count each colour.", ["Blue is one of them."]),
    ],
)
def test_any_part_of_a_key(key, harmless, leaks):
    rubric = Rubric(key=key, question="Problem 77777")
    assert not gives_away(rubric, [key], harmless)
    assert [hint for hint in leaks if not gives_away(rubric, [key], hint)] == []


@pytest.mark.parametrize("hint", ["It is a kite.", "Take the second option.", "Choose B."])
def test_a_choice_by_its_text_or_place(hint):
    assert gives_away(Rubric(choices=["square", "kite", "circle"]), ["B"], hint)


def test_a_statement_can_answer_yes_or_no():
    rubric = Rubric(question="Is 91 prime?")
    assert gives_away(rubric, ["no"], "91 is not prime.")
    assert not gives_away(rubric, ["no"], "To see whether 91 is prime, try small divisors.")


@pytest.mark.parametrize("question", [None, "1) 3 + 4 =  2) 8 + 5 ="])
def test_a_page_has_more_problems_than_the_model_answered(question):
    rubric = Rubric(question=question)
    assert gives_away(rubric, ["7"], "8 + 5 = 13.")
    assert not gives_away(rubric, ["7"], "For 8 + 5, count on from 8.")


def test_a_step_on_the_way_may_be_worked_out():
    assert not gives_away(Rubric(question="What is 2 + 3 * 4?"), ["14"], "First, 3 * 4 = 12.")
