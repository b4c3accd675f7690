"""The sheets of an ods file, which stores each cell's display beside its value."""

from collections.abc import Iterator
from itertools import product
from typing import Literal
from xml.etree.ElementTree import Element

from lookaway.problems.sheets.cells import BLANK, NOT_CALCULATED, Cell, Font, text_cell
from lookaway.problems.sheets.numbers import shown_cell
from lookaway.problems.sheets.ods_styles import Styles, is_cropped, points
from lookaway.problems.sheets.package import Package, attributes, name_of
from lookaway.problems.sheets.sheet import Axis, CellBudget, Sheet

CONTENT = "content.xml"
_LAST_COLUMN = 16_384
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}
_KINDS: dict[str | None, Literal["date", "time"]] = {"date": "date", "time": "time"}


class OdsBook:
    def __init__(self, package: Package):
        self._package, self._styles = package, Styles()
        for style in package.tree("styles.xml").iterfind("{*}styles/{*}style"):
            self._styles.add(style)

    def sheets(self, budget: CellBudget) -> Iterator[Sheet]:
        sheet, row, column_styles = Sheet("", budget), 0, list[str | None]()
        loose: list[Element] = []
        names = ("style", "shapes", "table-column", "table-row", "table")
        for name, element in self._package.elements(CONTENT, *names):
            given = attributes(element)
            if name == "style":
                self._styles.add(element)
            elif name == "shapes":
                loose += element
            elif name == "table-column":
                count = self._describe(sheet.columns, len(column_styles), given, "column", "width")
                count = min(count, _LAST_COLUMN - len(column_styles))
                column_styles += [given.get("default-cell-style-name")] * count
            elif name == "table-row":
                count = self._describe(sheet.rows, row, given, "row", "height")
                self._fill(sheet, range(row, row + count), element, column_styles)
                row += count
            else:
                for drawing in loose:
                    self._draw(sheet, None, None, drawing)
                shown = self._styles.of("table", given.get("style-name")).get("display")
                sheet.name, sheet.hidden = given.get("name", ""), shown == "false"
                yield sheet
                sheet, row, column_styles, loose = Sheet("", budget), 0, [], []

    def _describe(self, axis: Axis, first: int, given: dict[str, str], line: str, side: str) -> int:
        count = int(given.get(f"number-{line}s-repeated", 1))
        size = self._styles.of(f"table-{line}", given.get("style-name")).get(f"{line}-{side}")
        hidden = given.get("visibility", "visible") != "visible"
        axis.describe(first, first + count - 1, points(size), hidden)
        return count

    def _fill(self, sheet: Sheet, rows: range, row: Element, styles: list[str | None]) -> None:
        left = 0
        for element in row:
            given = attributes(element)
            columns = range(left, left + int(given.get("number-columns-repeated", 1)))
            style = given.get("style-name") or next(iter(styles[left : left + 1]), None)
            cell = self._cell(element, given, self._styles.font("table-cell", style, Font()))
            if cell != BLANK:
                sheet.budget.spend(0, ahead=len(rows) * len(columns))
                for number, column in product(rows, columns):
                    drawings = sheet.cells.get(number, {}).get(column, BLANK).drawings
                    sheet.put(number, column, cell._replace(drawings=drawings))
            down, across = (int(given.get(f"number-{n}-spanned", 1)) for n in ("rows", "columns"))
            if down > 1 or across > 1:
                sheet.merges.append((range(rows[0], rows[0] + down), range(left, left + across)))
            for child in element:
                if ":drawing:" in child.tag:
                    self._draw(sheet, rows[0], left, child)
            left = columns.stop

    def _cell(self, element: Element, given: dict[str, str], font: Font) -> Cell:
        paragraphs = [child for child in element if name_of(child) == "p"]
        runs = [run for each in paragraphs for run in (("\n", Font()), *self._runs(each, font))][1:]
        stored = [given.get(f"{kind}value") for kind in ("", "date-", "boolean-", "string-")]
        value = next((each for each in stored if each is not None), given.get("time-value"))
        if not paragraphs and value is None:
            return Cell(fault=NOT_CALCULATED) if "formula" in given else BLANK
        cell, kind = text_cell(runs or [(value or "", font)]), _KINDS.get(given.get("value-type"))
        if cell.struck or given.get("value-type") in ("error", "string", "boolean"):
            return cell
        if kind or "value" in given:
            return shown_cell(cell.text, float(given.get("value", 0)), kind)
        return cell

    def _runs(self, element: Element, font: Font) -> Iterator[tuple[str, Font]]:
        yield element.text or "", font
        for child in element:
            if space := _SPACES.get(name_of(child)):
                yield space, font
            else:
                style = attributes(child).get("style-name")
                yield from self._runs(child, self._styles.font("text", style, font))
            yield child.tail or "", font

    def _draw(self, sheet: Sheet, row: int | None, column: int | None, drawing: Element) -> None:
        given = attributes(drawing)
        x, y, width, height = (points(given.get(n)) or 0 for n in ("x", "y", "width", "height"))
        is_changed = "transform" in given or is_cropped(
            self._styles.of("graphic", given.get("style-name"))
        )
        # A chart or an equation is an object, which comes before the image that stands for it.
        is_image = len(drawing) and name_of(drawing[0]) == "image" and not is_changed
        image = self._package.image(attributes(drawing[0]).get("href", "")) if is_image else None
        sheet.draw(
            sheet.rows.holding(row, y, height), sheet.columns.holding(column, x, width), image
        )
