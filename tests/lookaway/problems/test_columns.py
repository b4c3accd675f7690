"""Which column is used as what, and how keys and choices are split."""

import csv
import json

import pytest

from tests.support.tables import read_set


@pytest.fixture
def read_row(tmp_path):
    def read(columns, **defaults):
        with (tmp_path / "a.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["Question", *columns], ["Well?", *columns.values()]])
        return read_set(tmp_path / "a.csv", **defaults).entries[0]

    return read


@pytest.mark.parametrize(
    "heading",
    ["Response", "Pupil's answer", "Answer (student)", "Answer given", "Your reply", "Respnse"],
)
def test_the_names_of_the_work(read_row, heading):
    fields = read_row({"Student": "Ann", "Key": "3", heading: "4"}).fields
    assert (fields["task"], fields["key"], fields["work"]) == ("check", "3", "4")


def test_working_and_a_final_answer_are_both_kept(read_row):
    assert read_row({"Response": "4", "Working": "2 + 2", "Key": "4"}).typed == "2 + 2\n4"


@pytest.mark.parametrize(
    ("columns", "student"),
    [
        ({"Last name": "Lee", "First name": "Ann"}, "Ann Lee"),
        ({"Name": "Ann", "Surname": "Lee"}, "Ann Lee"),
        ({"Forename": "Ann", "Family name": "Lee", "Student": "Ann Lee"}, "Ann Lee"),
        ({"Student ID": "17", "Full name": "Ann Lee"}, "Ann Lee"),
        ({"Student ID": "17"}, "17"),
    ],
)
def test_the_names_of_the_student(read_row, columns, student):
    assert read_row(columns).student == student


def test_an_unknown_column_beside_a_student_is_not_solved_in_their_name(read_row):
    columns = {"Student": "Ann", "Key": "3", "What they put": "4"}
    assert "none of their work (not used: What they put)" in read_row(columns).fault
    assert read_row(columns, task="hint").fault is None


def test_a_missing_answer_is_a_blank_one(tmp_path):
    [short] = read_set(tmp_path / "a.csv", "student,question,key,work\nAnn,Well?,3\n").entries
    line = '{"student": "Ann", "question": "Well?", "key": 3, "work": null}'
    [null] = read_set(tmp_path / "a.jsonl", line).entries
    assert short.fields == null.fields
    assert (short.fields["task"], short.fields["work"]) == ("check", "")


def test_every_column_is_accounted_for(tmp_path):
    table = "Question #,Prompt,Answer,Key,,Marks\n1,Well?,4,3,late,2\n"
    assert read_set(tmp_path / "a.csv", table).notes == [
        "Columns used: Prompt as question, Answer as work, Key. "
        "Not used: Question #, Marks, column 5 (no heading)."
    ]


def test_the_columns_that_guide_the_grader(read_row):
    columns = {"Key": "2", "Unit": "cm", "Form": "decimal", "Ordered": "No", "Tolerance": "+/-0,5"}
    assert read_row(columns).fields == {
        **{"question": "Well?", "task": "solve", "key": "2", "unit": "cm"},
        **{"form": "decimal", "ordered": False, "tolerance": "0.5"},
    }
    assert "neither yes nor no" in read_row({"Ordered": "maybe"}).fault
    in_school = read_row({"Form": "7B", "Unit": "Unit 3"})
    assert (in_school.fields.keys(), len(in_school.notes)) == ({"question", "task"}, 2)


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"Key": "|x|"}, "|x|"),
        ({"Key": "2; 3"}, "2; 3"),
        ({"Key": "[2, 5]"}, "[2, 5]"),
        ({"Key": '["1/2", "0.5"]'}, ["1/2", "0.5"]),
        ({"Key": "a", "Also accept": "|x|", "Also accept 2": "(1; 2)"}, ["a", "|x|", "(1; 2)"]),
        ({"Accepted answers": "grey\ngray"}, ["grey", "gray"]),
        ({"Key": "3", "Also accept": ""}, "3"),
    ],
)
def test_accepted_keys(read_row, columns, key):
    entry = read_row(columns)
    assert (entry.fault, entry.fields["key"]) == (None, key)


@pytest.mark.parametrize("cell", ["2; 3", "2, 3", "2|3"])
def test_keys_that_may_be_one_or_several_are_refused(read_row, cell):
    assert "one or several" in read_row({"Also accept": cell}).fault


@pytest.mark.parametrize(
    ("cell", "choices"),
    [
        ("(1; 2)|(3; 4)", ["(1; 2)", "(3; 4)"]),
        ("(1; 2); [3; 4)", ["(1; 2)", "[3; 4)"]),
        ("]1; 2[|]3; 4[", ["]1; 2[", "]3; 4["]),
        ("[1, 2]|[3, 4]", ["[1, 2]", "[3, 4]"]),
        ("1; 2|3; 4", ["1; 2", "3; 4"]),
        ("|x| | -|x|", ["|x|", "-|x|"]),
        ("|x|; 2|x|", ["|x|", "2|x|"]),
        ("$|x|$|$x\\;y$", ["$|x|$", "$x\\;y$"]),
        ("P(A|B)|P(B|A)", ["P(A|B)", "P(B|A)"]),
        ("a|b\nc;d", ["a|b", "c;d"]),
        ("1,5; 2,5", ["1,5", "2,5"]),
        ("$5|$6|", ["$5", "$6"]),
        ("E. coli|B. cereus|yeast", ["E. coli", "B. cereus", "yeast"]),
        ("A. Lincoln|G. Washington", ["A. Lincoln", "G. Washington"]),
        ("A. Lee; B. Ng; G. Roy", ["A. Lee", "B. Ng", "G. Roy"]),
        ("A. niger|B. cereus|yeast", ["A. niger", "B. cereus", "yeast"]),
        ("a:b|b:a", ["a:b", "b:a"]),
        ("(A)|(B)", ["(A)", "(B)"]),
        ("A. E. coli|B. yeast", ["E. coli", "yeast"]),
        ("(A) 1; 2 (B) 3", ["1; 2", "3"]),
        ("a) 1\nb) 2", ["1", "2"]),
        ("A. to C.;B. to ;C.; C. none", ["to C.", "to ;C.", "none"]),
        ('["A) 1", "B) 2"]', ["1", "2"]),
        ("[0.50, 1.0]", ["0.50", "1.0"]),
    ],
)
def test_choices(read_row, cell, choices):
    entry = read_row({"Choices": cell})
    assert (entry.fault, entry.fields["choices"]) == (None, choices)


@pytest.mark.parametrize("cell", ["|x|||y|", "1||3", "x|2|x|", "1;2|3|4;5", '["1", "", "3"]', "7"])
def test_choices_that_could_be_split_wrongly_are_refused(read_row, cell):
    assert "choice" in read_row({"Choices": cell}).fault


@pytest.mark.parametrize("wrap", [lambda p: [p], lambda p: {"data": [p], "v": 2}, lambda p: p])
def test_a_json_table_gives_fields_that_can_be_sent(tmp_path, wrap):
    problem = {"question": "Well?", "key": [0.5, "1/2"], "choices": [0.5, 2], "ordered": True}
    problem |= {"temperature": 0.5, "n": 2, "vision": {"policy": "checked", "tolerance": 1.5}}
    [entry] = read_set(tmp_path / "a.json", json.dumps(wrap(problem))).entries
    texts = {"key": ["0.5", "1/2"], "choices": ["0.5", "2"], "task": "solve"}
    assert json.loads(json.dumps(entry.fields)) == problem | texts


@pytest.mark.parametrize(
    "more", [{"question": {"en": "Well?"}}, {"answer": [2, 3]}, {"key": [[1]]}]
)
def test_a_json_value_that_is_not_text_fails_its_row(tmp_path, more):
    [entry] = read_set(tmp_path / "a.jsonl", json.dumps({"question": "Well?"} | more)).entries
    assert "text" in entry.fault


def test_a_class_list_of_answers_to_one_question(tmp_path):
    [entry] = read_set(tmp_path / "a.csv", "Name,Answer\nAnn,5", question="2 + 2", key="4").entries
    assert (entry.student, entry.fields["task"], entry.fields["work"]) == ("Ann", "check", "5")
