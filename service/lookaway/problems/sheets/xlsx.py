"""The sheets of an xlsx file.

The parts are walked here, because openpyxl gives a formula or its value but never both, and drops
images in cells, shapes and cropping.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import from_ISO8601, to_excel
from openpyxl.utils.escape import unescape

from lookaway.problems.sheets.cells import BLANK, NOT_CALCULATED, Cell, Font, in_font, text_cell
from lookaway.problems.sheets.numbers import LOCAL_DATE_FORMATS, number_cell
from lookaway.problems.sheets.package import Package, attributes, name_of
from lookaway.problems.sheets.sheet import CellBudget, Sheet
from lookaway.problems.sheets.xlsx_images import add_drawings, images_in_cells

_TRUE = ("1", "true")
_POINTS_A_CHARACTER = 5.25
_Runs = list[tuple[str, Font | None]]
"""A run with no font has its cell's."""


class XlsxBook:
    def __init__(self, package: Package):
        self._package = package
        main = {link.kind: link.part for link in package.links("").values()}["officeDocument"]
        self._book, self._links = package.tree(main), package.links(main)
        parts = {link.kind: link.part for link in self._links.values()}
        self._styles = _styles(package.tree(parts.get("styles")))
        self._strings: list[_Runs] = []
        if (strings := parts.get("sharedStrings", "")) in package:
            self._strings = [_runs(item) for _, item in package.elements(strings, "si")]
        self._images = images_in_cells(package, parts)
        self._date1904 = attributes(self._book.find("{*}workbookPr")).get("date1904") in _TRUE
        # A program that cannot calculate stores 0 for each formula, and sets this.
        self._is_stale = attributes(self._book.find("{*}calcPr")).get("fullCalcOnLoad") in _TRUE

    def sheets(self, budget: CellBudget) -> Iterator[Sheet]:
        for listed in map(attributes, self._book.iterfind("{*}sheets/{*}sheet")):
            sheet = Sheet(listed["name"], budget, listed.get("state", "visible") != "visible")
            if not sheet.hidden and (link := self._links[listed["id"]]).kind == "worksheet":
                self._fill(sheet, link.part)
                add_drawings(sheet, self._package, link.part)
            yield sheet

    def _fill(self, sheet: Sheet, part: str) -> None:
        row, names = -1, ("row", "col", "mergeCell", "sheetFormatPr")
        for name, element in self._package.elements(part, *names):
            given, hidden = element.attrib, element.get("hidden") in _TRUE
            if name == "row":
                row, column = int(given.get("r", row + 2)) - 1, -1
                sheet.rows.describe(row, row, float(given["ht"]) if "ht" in given else None, hidden)
                for cell in element:
                    place = cell.get("r")
                    column = coordinate_to_tuple(place)[1] - 1 if place else column + 1
                    sheet.put(row, column, self._cell(cell) if len(cell) else BLANK)
            elif name == "col":
                width = float(given["width"]) * _POINTS_A_CHARACTER if "width" in given else None
                sheet.columns.describe(int(given["min"]) - 1, int(given["max"]) - 1, width, hidden)
            elif name == "mergeCell":
                left, top, right, bottom = range_boundaries(given["ref"])
                sheet.merges.append((range(top - 1, bottom), range(left - 1, right)))
            else:
                sheet.rows.usual_size = float(given.get("defaultRowHeight", sheet.rows.usual_size))

    def _cell(self, element: Element) -> Cell:
        parts = {name_of(part): part for part in element}
        kind, value = element.get("t", "n"), parts["v"].text if "v" in parts else None
        code, font = self._styles[int(element.get("s", 0))]
        formula = (parts["f"].text or "") if "f" in parts else None
        if "vm" in element.attrib and kind == "e" and int(element.attrib["vm"]) in self._images:
            return Cell(drawings=(self._images[int(element.attrib["vm"])],))
        if formula is not None:
            if formula.startswith(("IMAGE(", "_xlfn.IMAGE(", "_xlfn.DISPIMG(")):
                return Cell(drawings=(None,))
            is_empty_text = kind == "str" and "v" in parts
            if not (value or is_empty_text or "is" in parts) or (self._is_stale and value == "0"):
                return Cell(fault=NOT_CALCULATED)
        if "is" in parts or (kind == "s" and value):
            runs = _runs(parts["is"]) if "is" in parts else self._strings[int(value or 0)]
            return text_cell((text, own or font) for text, own in runs)
        if not value:
            return BLANK
        if kind in ("n", "d"):
            number = float(value) if kind == "n" else to_excel(from_ISO8601(value))
            return in_font(number_cell(number, code, self._date1904 and kind == "n"), font)
        text = str(value in _TRUE).upper() if kind == "b" else unescape(value)
        return in_font(Cell(text), font)


def _styles(root: Element) -> list[tuple[str | None, Font]]:
    """Each style's number format and font."""
    own = root.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILTIN_FORMATS | LOCAL_DATE_FORMATS | {47: "mm:ss.0"}  # openpyxl's lacks the colon.
    codes |= {int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in own}
    fonts = dict(enumerate(map(_font, root.iterfind("{*}fonts/{*}font"))))
    return [
        (codes.get(int(style.get("numFmtId", 0))), fonts.get(int(style.get("fontId", 0)), Font()))
        for style in root.iterfind("{*}cellXfs/{*}xf")
    ] or [("General", Font())]


def _font(element: Element) -> Font:
    given = {name_of(each): each.get("val", "1") for each in element}
    return Font(given.get("vertAlign", "baseline"), given.get("strike") in _TRUE)


def _runs(item: Element) -> _Runs:
    runs: _Runs = []
    for part in item:
        if name_of(part) == "t":
            runs.append((unescape(part.text or ""), None))
        elif name_of(part) == "r":
            font = part.find("{*}rPr")
            runs.append(
                (unescape(part.findtext("{*}t", "")), None if font is None else _font(font))
            )
    return runs
