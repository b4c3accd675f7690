"""The public benchmarks' layouts, with problems of our own."""

import base64
import csv
import json
import tracemalloc

import pytest

from lookaway.core.errors import LookawayError
from lookaway.problems.keyed import read_keyed_problems
from lookaway.problems.reader import read_problems
from tests.support.images import noise, worksheet

CHOICE = {"question": "Which?", "choices": ["1; 2", "3"], "key": "B", "task": "solve"}


@pytest.fixture
def root(tmp_path):
    for name in ("images/7.png", "tables/7.png"):
        (tmp_path / name).parent.mkdir()
        worksheet(7).save(tmp_path / name)
    (tmp_path / "data").mkdir()
    return tmp_path


def read(path, **options):
    return read_problems(path, {}, path.parent / "scratch", **options).entries


def write_tsv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)
    return path


@pytest.mark.parametrize(
    ("name", "content", "fields"),
    [
        (
            "data/mathvision.jsonl",
            {"id": "7", "question": "Which?\n<image1>", "options": ["1; 2", "3"], "answer": "B"}
            | {"solution": None, "level": 2, "image": "images/7.png"},
            CHOICE,
        ),
        (
            "tabmwp.json",
            {
                "7": {
                    "question": "How much?",
                    "choices": None,
                    "answer": "4.50",
                    "unit": "$",
                    "table_for_pd": {},
                }
            },
            {"question": "How much?", "key": "4.50", "unit": "$", "task": "solve"},
        ),
        (
            "mathvista.json",
            {
                "7": {
                    "pid": "7",
                    "question": "How far?",
                    "image": "images/7.png",
                    "answer": 1.5,
                    "precision": 1,
                }
            },
            {"question": "How far?", "key": "1.5", "precision": "1", "task": "solve"},
        ),
        (
            "wemath.json",
            [
                {"ID": "7", "knowledge concept": "Area", "question": "Which?", "key": "2steps_1"}
                | {"option": "A. 1; 2;B. 3", "answer": "B", "image_path": "images/7.png"}
            ],
            CHOICE,
        ),
        (
            "mathverse.json",
            [
                {
                    "sample_index": "7",
                    "problem_index": "2",
                    "question": "",
                    "image": "7.png",
                    "answer": "D",
                }
            ],
            {"key": "D", "task": "solve"},
        ),
    ],
)
def test_a_published_file(root, name, content, fields):
    (root / name).write_text(json.dumps(content, indent=None if name.endswith("l") else 2))
    [entry] = read(root / name)
    assert (entry.fault, entry.id, entry.fields) == (None, "7", fields)
    assert [source.location.name for source in entry.image] == ["7.png"]


@pytest.mark.parametrize("limit", [None, 1])
def test_a_vlmevalkit_file_with_shared_and_listed_images(root, limit):
    content = (root / "images/7.png").read_bytes()
    inline = base64.b64encode(content).decode()
    rows = [
        ["index", "image", "image_path", "hint", "question", "A", "B", "C", "answer"],
        [1, 2, "1.jpg", "", "Which?", "1; 2", "3", "", "B"],
        [2, inline, "2.jpg", "Count.", "How many?", "", "", "", "4"],
        [3, str([inline, inline]), "3.jpg", "", "Both?", "", "", "", "yes"],
        [4, 99, "4.jpg", "", "And?", "", "", "", "5"],
    ]
    first, *others = read(write_tsv(root / "set.tsv", rows), limit=limit)
    assert (first.fault, first.fields) == (None, CHOICE)
    assert first.image[0].location.read_bytes() == content
    assert len(others) == (0 if limit else 3)
    if not limit:
        assert others[0].fields["question"] == "Count.\nHow many?"
        assert others[1].image == 2 * first.image
        assert (others[2].place, "no file 99" in others[2].fault) == ("row 5", True)


def test_inline_images_do_not_stay_in_memory(root):
    noise(0, 400, 400).save(root / "large.png")
    inline = base64.b64encode((root / "large.png").read_bytes()).decode()
    rows = [["index", "image", "question"], *([n, inline, "Well?"] for n in range(40))]
    path = write_tsv(root / "set.tsv", rows)
    tracemalloc.start()
    entries = read(path)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(entries) == 40
    assert held < 4 * len(inline)


def test_a_bad_item_fails_alone_and_a_broken_file_says_where(root):
    (root / "a.json").write_text('[{"question": "Well?"}, 3, {"question": "And?"}]')
    assert [bool(entry.fault) for entry in read(root / "a.json")] == [False, True, False]
    (root / "a.json").write_text('[{"question": "Well?"}, {"quest')
    with pytest.raises(LookawayError, match="not JSON after item 1"):
        read(root / "a.json")


VISTA = {"pid": "7", "question_type": "multi_choice", "question": "Which?"}
VISION = {"question": "Which?<image1>", "solution": None, "level": 1, "subject": "logic"}
VERSE = {"problem_version": "Text Lite", "answer": "B"}
DYNA = {"answer_type": "multiple choice", "subject": "logic", "level": "school", "answer": "B"}


@pytest.mark.parametrize(
    ("item", "choices", "key"),
    [
        (VISTA | {"choices": ["(b)", "(a)"], "answer": "(b)"}, ["(b)", "(a)"], "(A) (b)"),
        (VISTA | {"choices": ["A", "B"], "answer": "B"}, ["A", "B"], "B"),
        (VISION | {"options": ["B", "C"], "answer": "B"}, ["B", "C"], "(B) C"),
        (VISION | {"options": ["<image2>", "<image3>"], "answer": "B"}, ["A", "B"], "B"),
        (VERSE | {"question": "Which?\nChoices:\nA:1:2\nB:3°"}, ["1:2", "3°"], "B"),
        (VERSE | {"question": "Which?\nChoice:\nA. Yes\nB. No"}, ["Yes", "No"], "B"),
        (DYNA | {"question": "Which? (A) up (B) down "}, ["up", "down"], "B"),
    ],
)
def test_a_key_names_one_choice(root, item, choices, key):
    (root / "a.json").write_text(json.dumps([item]))
    [entry] = read(root / "a.json")
    assert entry.fields == {"question": "Which?", "choices": choices, "key": key, "task": "solve"}


def test_unit_and_precision_reach_the_prompt(root):
    item = VISTA | {"answer": "1.25", "unit": "sit-ups", "precision": 2}
    (root / "a.json").write_text(json.dumps([item]))
    [keyed], _ = read_keyed_problems(root / "a.json", root / "out", root / "scratch", None)
    assert (keyed.problem.key, keyed.problem.precision) == ("1.25", 2)
    assert "sit-ups" in keyed.prompt


def test_chartqa_and_geometry3k(root):
    (root / "tables").rename(root / "png")
    (root / "a.json").write_text('[{"imgname": "7.png", "query": "Which?", "label": "[1, 2]"}]')
    [chart] = read(root / "a.json")
    assert (chart.fault, chart.fields["key"], len(chart.image)) == (None, "[1, 2]", 1)
    for number in (1, 2):
        (folder := root / "data" / str(number)).mkdir()
        worksheet(number).save(folder / "img_diagram.png")
        item = {"problem_text": "", "choices": ["1; 2", "3"], "annotat_text": "Which?"}
        (folder / "data.json").write_text(json.dumps(item | {"answer": "B"}))
    entries = read(root / "data")
    assert [(e.fields, e.image[0].location.parent.name) for e in entries] == [
        (CHOICE, "1"),
        (CHOICE, "2"),
    ]
