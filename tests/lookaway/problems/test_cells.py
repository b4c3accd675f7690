"""A spreadsheet's cell is what the teacher sees in it."""

import pytest

from tests.support.tables import read_set, write_xlsx

UP, DOWN, STRUCK = {"font_script": 1}, {"font_script": 2}, {"font_strikeout": True}
JANUARY_2 = 46389


def time(hours, minutes, seconds=0):
    return (hours * 3600 + minutes * 60 + seconds) / 86400


@pytest.fixture
def read_row(tmp_path):
    def read(key, work="x", question="Well?"):
        rows = [["Question", "Key", "Work"], [question, key, work]]
        return read_set(write_xlsx(tmp_path / "a.xlsx", Sheet=rows)).entries[0]

    return read


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ((0.25, "0%"), "25%"),
        ((0.575, "0.0%"), "57.5%"),
        ((1234.5, '"$"#,##0.00'), "$1,234.50"),
        ((4.5, "#,##0.00\\ [$€-407]"), "4.50 €"),
        ((-3, "#,##0.00_);(#,##0.00)"), "-3.00"),
        ((-3, "0;[Red]0"), "-3"),
        ((0, '0;-0;"-"'), "0"),
        ((7, ";;;"), "7"),
        ((2.75, "# ?/?"), "2 3/4"),
        ((1 / 3, "?/?"), "1/3"),
        ((2.5, "0.00"), "2.50"),
        ((45000, "0.0E+00"), "4.5E+04"),
        ((12, '0" cm²"'), "12 cm²"),
        ((12.5, "0.0 cm"), "12.5 cm"),
        ((315, '0":"00'), "3:15"),
        (0.1 + 0.2, "0.3"),
        (0.00001, "0.00001"),
        (123456789012, "123456789012"),
        (True, "TRUE"),
        ((time(2, 3, 5), "h:m:s"), "2:3:5"),
        ((time(2, 3, 5), "h:mm:ss"), "2:03:05"),
        ((time(15, 15), "h:mm AM/PM"), "3:15 PM"),
        ((time(26, 30), "[h]:mm"), "26:30"),
        ((JANUARY_2, "m/d"), "1/2"),
        ((JANUARY_2, "d mmmm yyyy"), "2 January 2027"),
        (["10", ("3", UP)], "10³"),
        (["2 * 10", ("-12", UP), " m"], "2 * 10⁻¹² m"),
        (["e", ("2x", UP)], "e^(2x)"),
        (["H", ("2", DOWN), "O"], "H₂O"),
        (["4", ("th", UP)], "4th"),
        (["90", ("o", UP)], "90°"),
        (("2", UP), "²"),
        ([("12", STRUCK), "15"], "15"),
    ],
)
def test_a_key_and_an_answer_are_read_as_shown(read_row, cell, shown):
    entry = read_row(cell, cell)
    assert (entry.fault, entry.fields["key"], entry.fields["work"]) == (None, shown, shown)


@pytest.mark.parametrize(
    ("question", "cell", "key"),
    [
        ("Write it as a ratio.", (time(2, 3, 5), "h:mm:ss"), "2:3:5"),
        ("Write it as a ratio.", (time(25, 4), "[h]:mm:ss"), "25:4"),
        ("The speeds' ratio is 2. When do they meet?", (time(2, 5), "h:mm"), "2:05"),
        ("On what date does it end?", (JANUARY_2, "d-mmm"), "2-Jan"),
        ("On what date does it end?", (JANUARY_2, "dd.mm.yyyy"), "02.01.2027"),
        ("On what date does it end?", (JANUARY_2, {"num_format": 14}), "2027-01-02"),
        ("Divide 1 by 8.", (0.125, "0.00"), ["0.13", "0.125"]),
        ("Divide 1 by 8.", (0.125, "0%"), ["13%", "12.5%"]),
        ("Divide 1 by 8, to 2 decimal places.", (0.125, "0.00"), "0.13"),
    ],
)
def test_the_question_tells_what_a_key_means(read_row, question, cell, key):
    entry = read_row(cell, question=question)
    assert (entry.fault, entry.fields["key"]) == (None, key)


def test_an_answer_that_is_shown_rounded(read_row):
    assert read_row("3.142", (3.142, "0.00")).fields["work"] == "3.142"
    entry = read_row("3.142", (3.139, "0.00"))
    assert entry.fields["work"] == "3.14"
    assert list(entry.notes.values()) == ["it shows 3.14 but holds 3.139"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ((JANUARY_2, "d-mmm"), "into a date, 2-Jan; format the column as text"),
        ((JANUARY_2, "mmm-yy"), "into a date"),
        ((JANUARY_2, "mm/dd/yy"), "into a date"),
        ((2.5, "0"), "shows 3 but holds 2.5"),
        ((0.3, "?/?"), "shows 2/7 but holds 0.3"),
        ("=6*7", "a formula with no stored value; open the file"),
        ("#REF!", "shows the error #REF!"),
    ],
)
def test_a_cell_that_may_not_say_what_was_meant_is_never_marked(read_row, cell, cause):
    assert cause in read_row(cell).fault
    assert cause in read_row("1", cell).fault


def test_a_formula_gives_its_stored_value(tmp_path):
    def fill(sheet):
        sheet.write_formula("B2", "=6*7", None, 42)
        sheet.write_formula("B3", "=1/0", None, "#DIV/0!")
        sheet.write_formula("C2", "=NA()", None, "#N/A")

    rows = [["Question", "Key", "Notes"], ["Well?"], ["And?"]]
    good, bad = read_set(write_xlsx(tmp_path / "a.xlsx", fill, Sheet=rows)).entries
    assert (good.fault, good.fields["key"]) == (None, "42")
    assert "its key shows the error #DIV/0!" in bad.fault


def test_a_csv_file_keeps_what_its_spreadsheet_did(tmp_path):
    table = "question,key,work\nWell?,3,#VALUE!\nAnd?,4-Mar,3/4\n"
    error, date = read_set(tmp_path / "a.csv", table).entries
    assert "its work shows the error" in error.fault
    assert "turned its key into a date" in date.fault
