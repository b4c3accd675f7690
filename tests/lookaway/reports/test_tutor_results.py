"""Only the grader's verdict on a student's work is shown as a mark."""

import csv
import json
import re

import pytest

from lookaway.reports.tutor_results import summary, write_outputs
from tests.support.tables import read_set

TABLE = """student,task,question,key,work,seat
Ann,check,Well?,a) 1 b) 2,a) 1 b) 3,1
Bo,check,Well?,,_x_ = <b>7,2
Cy,solve,Well?,4,five,3
Di,hint,Well?,4,,4
"""
PARTS = [{"label": "b", "verdict": "incorrect", "reason": "3 is not 2"}]
RESULTS = [
    {"task": "check", "verdict": "incorrect", "verdict_by": "grader", "parts": PARTS}
    | {"verdict_reason": "part b is wrong", "answer_read": "a: 1, b: 3"},
    # As the first release stored it, with the model's copy of what was typed.
    {"task": "check", "verdict": "correct", "verdict_by": "model", "student_answer": "8"},
    {"task": "solve", "verdict": "correct", "verdict_by": "grader", "answer": "4"},
    {"task": "hint", "hints": [], "hints_withheld": 3, "hints_note": "No hint is left."},
]
RESULTS = [result | {"status": "ok"} for result in RESULTS]


@pytest.fixture
def out(tmp_path):
    write_outputs(tmp_path, "Results", read_set(tmp_path / "a.csv", TABLE), RESULTS)
    return tmp_path


def test_each_kind_of_verdict_is_counted_apart():
    assert summary(RESULTS) == (
        "4 problems: 4 ok. Marks: 1 incorrect. No key, so only the model's opinion: 1 correct. "
        "The model's own answers: 1 correct."
    )


def test_the_table(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        marked, *_, hinted = rows = list(csv.DictReader(file))
    assert [(row["mark"], row["verdict_kind"], row["student_answer"]) for row in rows[:3]] == [
        ("incorrect", "mark", "a) 1 b) 3"),
        ("", "model's opinion", "_x_ = <b>7"),
        ("", "model's own answer", "five"),
    ]
    assert [marked[name] for name in ("reason", "answer_read", "parts", "error")] == [
        *("part b is wrong", "a: 1, b: 3", "b: incorrect (3 is not 2)", "")
    ]
    assert hinted["notes"] == "No hint is left."
    assert json.loads((out / "results.jsonl").read_text().splitlines()[2])["work"] == "five"


def test_the_report(out):
    report = (out / "report.html").read_text()
    assert re.findall(r'<mark class="(\w+)"', report) == ["incorrect", "model", "model"]
    for text in (
        *("Not used: seat.", "part b is wrong", "a: 1, b: 3", "3 is not 2"),
        *("_x_ = &lt;b&gt;7", "five", "No hint is left."),
    ):
        assert text in report
