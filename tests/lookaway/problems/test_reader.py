"""Files as people save them give the same problems."""

import datetime
import json
import zipfile

import numpy as np
import openpyxl
import pytest

from lookaway.core.errors import LookawayError
from lookaway.problems.reader import read_problems
from tests.support.images import worksheet

CLEAN = 'id,question,image,key\n1,"Wie groß, bitte?",Sheet 1.png,3\n2,Half?,more/b.png,0.5\n'
WANTED = [("1", "Wie groß, bitte?", ["Sheet 1.png"], "3"), ("2", "Half?", ["b.png"], "0.5")]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in" / "more").mkdir(parents=True)
    for digit, name in enumerate(("Sheet 1.png", "more/b.png")):
        worksheet(digit).save(tmp_path / "in" / name)
    return tmp_path / "in"


def read(path, content=None, confined=False, **defaults):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    target = path.parent if confined else path
    return read_problems(
        target, defaults, path.parent.parent / "scratch", confined=confined
    ).entries


def essence(entries):
    assert [entry.fault for entry in entries] == [None] * len(entries)
    return [
        (e.id, e.fields["question"], [s.location.name for s in e.image], e.fields["key"])
        for e in entries
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("groß\t", "groß,").encode("utf-16"),
        "sep=;\nID;Question;Image;Key\n1;Wie groß, bitte?;Sheet 1.png;3\n2;Half?;more/b.png;0.5",
        "Class 7b, week 3\n\n" + CLEAN.replace("\n2,", "\n\n,,,\n2,"),
        CLEAN.replace("id,question,image,key", " Id , PROBLEM,Photo (file),Answer Key,Notes"),
        CLEAN.replace("key", "answer"),
        CLEAN.replace("Sheet 1.png", "SHEET 1.PNG").replace("more/b.png", "more\\b"),
        CLEAN.replace("Sheet 1.png", "C:\\Users\\a\\Sheet 1.png"),
        CLEAN.replace("\n2,", "\nid,question,image,key\n2,"),
    ],
    ids=range(12),
)
def test_a_csv(folder, content):
    assert essence(read(folder / "stack.CSV", content)) == WANTED


def test_jsonl_with_a_bad_line(folder):
    rows = [
        {"ID": 1, "Question": "Wie groß, bitte?", "image": "Sheet 1.png", "answer": 3, "level": 2},
        {"id": "2", "question": "Half?", "images": ["more/b.png"], "key": 0.5, "choices": None},
    ]
    *good, bad = read(folder / "a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)) + "\n{")
    assert essence(good) == WANTED
    assert (bad.place, "not a JSON object" in bad.fault) == ("line 4", True)


def test_a_spreadsheet_and_a_key_that_it_made_a_date(folder):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Problems")
    for row in (
        ["Class 7b"],
        [],
        [None, "ID", "Question", "Image", "Key"],
        [None, 1, "Wie groß, bitte?", "Sheet 1.png", 3],
        [None, 2, "Half?", "more/b.png", 0.5],
        [None, 3, "A half?", None, datetime.date(2027, 1, 2)],
    ):
        sheet.append(row)
    sheet.merge_cells("D5:D6")
    book.save(folder / "a.xlsx")
    *good, bad = read(folder / "a.xlsx")
    assert essence(good) == WANTED
    assert bad.image == good[1].image
    assert (bad.place, "turned its key into a date" in bad.fault) == ("row 6", True)


def test_photos_and_pages_in_a_folder_or_a_zip_come_in_natural_order(folder):
    worksheet(3).save(folder / "sheet 10.JPG")
    worksheet(4).save(folder / "sheet 2.pdf", save_all=True, append_images=[worksheet(5)])
    for clutter in ("._sheet 2.pdf", "Thumbs.db", "notes.docx"):
        (folder / clutter).write_text("x")
    with zipfile.ZipFile(archive := folder.parent / "all.zip", "w") as packed:
        for file in folder.rglob("*.*"):
            packed.write(file, file.relative_to(folder))
        packed.writestr("__MACOSX/a.png", "x")
    for path in (folder, archive):
        stack = read_problems(path, {}, folder.parent / "scratch")
        pages = ["sheet 2.pdf page 1", "sheet 2.pdf page 2"]
        assert [entry.id for entry in stack.entries] == [
            "more/b.png",
            "Sheet 1.png",
            *pages,
            "sheet 10.JPG",
        ]
        assert stack.left_out == ["notes.docx"]
    page = stack.entries[3].image[0].read().as_shown(224 * 96).convert("L")
    gaps = [
        np.abs(
            np.asarray(page.resize((224, 96)), int) - np.asarray(worksheet(d).convert("L"))
        ).sum()
        for d in (4, 5)
    ]
    assert gaps[1] < gaps[0]


def test_the_task_follows_from_the_columns(folder):
    table = "student,id,question,key,answer,A,B\nS1,1,Well?,B,b,one,two\nS2,1,Well?,B,,one,two\n"
    first, blank = read(folder / "a.csv", table)
    assert first.fields == {
        "question": "Well?",
        "key": "B",
        "work": "b",
        "choices": ["one", "two"],
        "task": "check",
    }
    assert (blank.id, blank.student, blank.fields["work"]) == ("1 (row 3)", "S2", "")
    [photo] = read(folder / "Sheet 1.png", task="check", key="3")
    assert (photo.image, len(photo.work_image)) == ([], 1)


def test_a_bad_row_fails_alone(folder):
    entries = read(folder / "a.csv", "question,image\nWell?,gone.png\nOne, two,b.png\nFine,\n")
    assert "no file gone.png" in entries[0].fault
    assert "more cells than the header" in entries[1].fault
    assert entries[2].fault is None


def test_an_uploaded_table_reaches_no_file_outside_its_folder(folder):
    worksheet(0).save(outside := folder.parent / "private.png")
    table = f"image\n../private.png\n{outside}\n"
    assert all(entry.fault for entry in read(folder / "a.csv", table, confined=True))
    assert not any(entry.fault for entry in read(folder / "a.csv", table))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "a,b\n1,2\n", "a header with `image` or `question`"),
        ("a.csv", "", "has no problems"),
        ("a.csv", 'question\n"Well?\nAnd?\n', "row 2: a quote is never closed"),
        ("a.csv", "question,key,answer key\n1,2,3", "two columns for the key"),
        ("a.csv", "student,question,answer\nS1,Well?,3", "rename it to `key` or `work`"),
        ("a.jsonl", '[{"question": "Well?"}]', "line 1: it is not a JSON object"),
        ("a.xlsx", "question\nWell?", "damaged"),
        ("a.zip", "PK", "damaged"),
        ("a.docx", "PK", "no photos, PDF or table"),
        ("gone.csv", None, "No such file"),
    ],
)
def test_what_cannot_be_read_is_explained(folder, name, content, cause):
    with pytest.raises(LookawayError, match=cause):
        read(folder / name, content)


def test_rare_characters_in_utf8_stay_what_they_are(folder):
    question = "担辑劳炽" * 3
    [entry] = read(folder / "a.json", f'[{{"question": "{question}", "answer": 1.5}}]')
    assert entry.fields["question"] == question


def test_an_empty_choice_does_not_shift_the_others(folder):
    gap, short = read(folder / "a.csv", "question,A,B,C,key\nWell?,,1,2,B\nAnd?,1,2,,B\n")
    assert "a choice is empty" in gap.fault
    assert (short.fault, short.fields["choices"]) == (None, ["1", "2"])
