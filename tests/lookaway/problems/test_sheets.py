"""What lies around a workbook's cells: other sheets, merged and hidden ranges, and images."""

import zipfile

import openpyxl
import pytest
import xlwt
from PIL import Image

from lookaway.core.errors import LookawayError
from tests.support.tables import read_set, write_xlsx

HEADER = ["Student", "Question", "Key", "Response"]
RED, BLUE = (255, 0, 0), (0, 0, 255)


def essence(problems):
    return [(e.student, *map(e.fields.get, ("question", "key", "work"))) for e in problems.entries]


def colours(sources):
    return [source.read().as_shown(10_000).getpixel((0, 0)) for source in sources]


@pytest.fixture
def images(tmp_path):
    for name, colour in (("red", RED), ("blue", BLUE)):
        Image.new("RGB", (40, 16), colour).save(tmp_path / f"{name}.png")
    return tmp_path / "red.png", tmp_path / "blue.png"


@pytest.mark.parametrize(
    "header",
    [
        ["Student", "Question text", "Key", "Responses"],
        ["Student", "Qestion", "Key", "Response"],
        ["Student", "Sum to do", "Key", "Response"],
        ["Student", "Task", "Key", "Response"],
    ],
)
def test_a_later_sheet_with_another_header(tmp_path, header):
    sheets = {"A": [HEADER, ["Ann", "1+1", 2, 2]], "B": [header, ["Bo", "2+2", 4, 5]]}
    problems = read_set(write_xlsx(tmp_path / "a.xlsx", **sheets, About=[["Week 3"]]))
    assert essence(problems) == [("Ann", "1+1", "2", "2"), ("Bo", "2+2", "4", "5")]
    assert problems.notes[1].startswith("Columns used in B: Student, ")
    assert f"{header[1]} as question" in problems.notes[1]
    assert problems.notes[2].endswith("were left out: About.")


def test_what_is_hidden_or_struck_is_accounted_for(tmp_path):
    def fill(sheet):
        sheet.set_row(2, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})
        sheet.set_column("E:E", options={"hidden": True})

    struck = [(text, {"font_strikeout": True}) for text in ("Cy", "3+3", 6, 6)]
    rows = [[*HEADER, "Problem"], ["Ann", "1+1", 2, 2, "old"], ["Bo", "2+2", 4, 4], struck]
    path = write_xlsx(tmp_path / "a.xlsx", fill, New=rows, Old=rows)
    book = openpyxl.load_workbook(path)
    book["Old"].sheet_state = "hidden"
    book.save(path)
    problems = read_set(path)
    assert essence(problems) == [("Ann", "1+1", "2", "2")]
    assert problems.notes == [
        "Columns used: Student, Question, Key, Response as work. Not used: Problem.",
        "Hidden sheets were left out: Old.",
        "Hidden columns were used: Key.",
        "Hidden rows were left out: row 3.",
        "Struck-through rows were left out: row 4.",
    ]


def test_merged_cells(tmp_path, images):
    def fill(sheet):
        sheet.merge_range("A2:D2", "Part one")
        sheet.merge_range("B3:B5", "1+1")
        sheet.merge_range("C3:C5", 2)
        sheet.merge_range("C6:D6", "absent")
        sheet.insert_image("B4", images[0])

    rows = [HEADER, [], ["Ann", None, None, 2], ["Bo", None, None, 3], [], ["Cy", "2+2"]]
    problems = read_set(write_xlsx(tmp_path / "a.xlsx", fill, Sheet=rows))
    assert essence(problems)[:2] == [("Ann", "1+1", "2", "2"), ("Bo", "1+1", "2", "3")]
    assert [colours(entry.image) for entry in problems.entries] == [[RED], [RED], []]
    assert "merged with the cell before it" in problems.entries[2].fault
    assert "Headings across the table were left out: row 2." in problems.notes


def test_pasted_images_go_to_their_rows(tmp_path, images):
    red, blue = images

    def fill(sheet):
        sheet.insert_image("F1", blue)
        sheet.insert_image("B2", red)
        sheet.insert_image("D2", blue, {"y_offset": 18})  # Nearly all of it lies in row 3.
        sheet.embed_image("B4", blue)
        sheet.embed_image("D4", red)
        sheet.insert_textbox("B5", "x = 3")

    rows = [HEADER, ["Ann", None, 1, 1], ["Bo", "2+2", 4], ["Cy", None, 6], ["Di", None, 3, 3]]
    problems = read_set(write_xlsx(tmp_path / "a.xlsx", fill, Sheet=rows))
    *good, boxed = problems.entries
    assert [(e.fault, colours(e.image), colours(e.work_image)) for e in good] == [
        (None, [RED], []),
        (None, [], [BLUE]),
        (None, [BLUE], [RED]),
    ]
    assert "work" not in good[1].fields
    assert "a drawing on it cannot be read" in boxed.fault
    assert "Drawings outside the table were left out: row 1." in problems.notes


def test_a_cropped_image_shows_only_what_is_left(tmp_path):
    image = Image.new("RGB", (40, 16), RED)
    image.paste(BLUE, (20, 0, 40, 16))
    image.save(tmp_path / "a.png")
    whole = write_xlsx(
        tmp_path / "whole.xlsx", lambda s: s.insert_image("A2", tmp_path / "a.png"), Sheet=[["Key"]]
    )
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as cropped:
        for name in source.namelist():
            part = source.read(name).replace(b"<a:stretch>", b'<a:srcRect l="50000"/><a:stretch>')
            cropped.writestr(name, part.replace(b"<xdr:col>0<", b"<xdr:col>1<"))
    [entry] = read_set(tmp_path / "a.xlsx").entries
    assert (entry.fault, colours(entry.image)) == (None, [BLUE])


def test_an_xls_file(tmp_path):
    book = xlwt.Workbook()
    sheet, raised = book.add_sheet("Sheet"), xlwt.easyfont("escapement superscript")
    for row, question in enumerate(["Question", "a", "b", "c", "d", "e"]):
        sheet.write(row, 0, question)
    sheet.write(0, 1, "Key")
    sheet.write(1, 1, 0.25, xlwt.easyxf(num_format_str="0%"))
    sheet.write_rich_text(2, 1, ["10", ("3", raised)])
    sheet.write(3, 1, xlwt.Formula("6*7"))
    sheet.row(4).set_cell_error(1, "#REF!")
    sheet.row(5).hidden = True
    book.save(tmp_path / "a.xls")
    percent, power, formula, error = read_set(tmp_path / "a.xls").entries
    assert (percent.fields["key"], power.fields["key"]) == ("25%", "10³")
    assert "no stored value" in formula.fault
    assert "#REF!" in error.fault


def write_ods(path, rows, image=b""):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "style", "drawing", "xlink")
    )
    raised = '<style:text-properties style:text-position="super 58%"/>'
    struck = '<style:text-properties style:text-line-through-type="single"/>'
    header = "".join(
        f"<table:table-cell><text:p>{name}</text:p></table:table-cell>" for name in HEADER[1:]
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Pictures/a.png", image)
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><style:style style:name="up" style:family="text">'
            f'{raised}</style:style><style:style style:name="out" style:family="text">{struck}'
            f"</style:style><table:table><table:table-row>{header}</table:table-row>{rows}"
            "</table:table></office:document-content>",
        )
    return path


def test_an_ods_file(tmp_path, images):
    rows = """
    <table:table-row>
      <table:table-cell table:number-rows-spanned="2">
        <drawing:frame><drawing:image xlink:href="Pictures/a.png"/></drawing:frame>
        <text:p>10<text:span text:style-name="up">3</text:span><text:span
          text:style-name="out">4</text:span></text:p>
      </table:table-cell>
      <table:table-cell office:value-type="percentage" office:value="0.1225">
        <text:p>12,3 %</text:p>
      </table:table-cell>
    </table:table-row>
    <table:table-row>
      <table:covered-table-cell/><table:table-cell table:formula="of:=6*7"/>
    </table:table-row>
    <table:table-row table:visibility="collapse">
      <table:table-cell><text:p>Hidden</text:p></table:table-cell>
    </table:table-row>
    <table:table-row table:number-rows-repeated="1048000">
      <table:table-cell table:number-columns-repeated="16384"/>
    </table:table-row>"""
    first, second = read_set(write_ods(tmp_path / "a.ods", rows, images[0].read_bytes())).entries
    assert (first.fault, first.fields["key"]) == (None, ["12,3 %", "12.25 %"])
    assert (second.fields["question"], colours(second.image)) == ("10³", [RED])
    assert "no stored value" in second.fault


def test_a_small_file_of_very_many_cells_is_refused(tmp_path):
    rows = """<table:table-row table:number-rows-repeated="1000000">
    <table:table-cell table:number-columns-repeated="1000"><text:p>x</text:p></table:table-cell>
    </table:table-row>"""
    with pytest.raises(LookawayError, match="over 2,000,000 cells"):
        read_set(write_ods(tmp_path / "a.ods", rows))


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("lookaway.problems.sheets.package.MAX_UNPACKED_MIB", 1)
    with pytest.raises(LookawayError, match="unpacks to over 1 MiB"):
        read_set(write_ods(tmp_path / "a.ods", " " * (1 << 20)))
