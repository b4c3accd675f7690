"""The grader's processes, and their limits."""

import asyncio
from contextlib import suppress

import psutil
import pytest

from lookaway.grading.grader import Grader
from lookaway.grading.schema import Rubric


@pytest.fixture(scope="module")
def grader():
    return Grader(1)


def verdict(grader, key, answer):
    return asyncio.run(grader.grade(Rubric(key=key), answer)).verdict


@pytest.mark.parametrize(
    "answer", ["9^{9^{9^9}}", "((10^{10})!)", "(" * 3000 + "2" + ")" * 3000], ids=len
)
def test_an_answer_that_cannot_be_worked_out_is_undecided_and_stops_nothing(grader, answer):
    assert verdict(grader, "2", answer) == "undecided"
    assert verdict(grader, "2", "1 + 1 = 2") == "correct"


def test_the_longest_answer_is_read(grader):
    working = "Next we add $\\frac{3}{4}$ to the one before, so the sum is 17.\n" * 3000
    assert verdict(grader, "2", f"{working}The answer is 2.") == "correct"


def test_a_hint_that_cannot_be_worked_out_is_withheld(grader):
    hints = ["Count on.", "Try 1/0^0^(-1) or 9^{9^{9^9}}."]
    assert [asyncio.run(grader.may_reveal(Rubric(), "2", hint)) for hint in hints] == [False, True]


def grading_processes():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found |= {process} if "lookaway.grading.process" in process.cmdline() else set()
    return found


def test_a_process_serves_one_tenant_only(grader):
    def started_by(tenant):
        before = grading_processes()
        assert verdict(grader.for_tenant(tenant), "2", "2") == "correct"
        return len(grading_processes() - before)

    started_by("a")
    assert [started_by(tenant) for tenant in "ababc"] == [0, 1, 0, 0, 1]


def test_a_killed_process_is_replaced(grader):
    verdict(grader, "2", "2")
    victims = grading_processes()
    for process in victims:
        process.kill()
    assert victims
    assert verdict(grader, "2", "two") == "correct"
