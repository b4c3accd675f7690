"""The keys, answers and verdicts of `cases.txt`."""

from pathlib import Path

import pytest

from lookaway.grading.judge import grade
from lookaway.grading.schema import Rubric

ALLOWED = {
    "+": {"correct"},
    "-": {"incorrect"},
    "?": {"undecided"},
    "!": {"incorrect", "undecided"},
}
LINES = Path(__file__).with_name("cases.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize("line", [line for line in LINES if line and not line.startswith("#")])
def test_verdict(line):
    key, answer, sign, *question = (cell.strip().replace("⏎", "\n") for cell in line.split("¦"))
    result = grade(Rubric(key=key, question=next(iter(question), None)), answer)
    assert result.verdict in ALLOWED[sign], result.reason
    assert result.reason.endswith(".")
    if result.verdict == "correct":
        assert f'"{result.answer_read}"' in result.reason


def test_the_manuals_table_is_true():
    page = (Path(__file__).parents[3] / "docs/using/grading.md").read_text("utf-8")
    rows = [line.split("|")[2:-1] for line in page.splitlines() if line.count("|") == 6][2:]
    assert len(rows) > 10
    for key, *cells in rows:
        for verdict, cell in zip(("correct", "incorrect", "undecided"), cells, strict=True):
            for answer in cell.split("`")[1::2]:
                assert grade(Rubric(key=key.strip(" `")), answer).verdict == verdict, answer
