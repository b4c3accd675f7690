"""The sheets of an xls file."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import xlrd

from lookaway.problems.sheets.cells import BLANK, NOT_CALCULATED, Cell, Font, in_font, text_cell
from lookaway.problems.sheets.numbers import LOCAL_DATE_FORMATS, number_cell
from lookaway.problems.sheets.sheet import CellBudget, Sheet

_POSITIONS = {1: "superscript", 2: "subscript"}
_START, _DRAWING, _CONTINUED, _OBJECT = 0x809, 0xEC, 0x3C, 0x5D
_WORKSHEET, _COMMENT, _DROP_DOWN = 0x10, 0x19, 0x14
_ANCHOR = re.compile(rb"\x00\x00\x10\xf0\x12\x00\x00\x00(.{10})", re.DOTALL)


def xls_sheets(path: Path, budget: CellBudget) -> Iterator[Sheet]:
    with xlrd.open_workbook(
        path, io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True
    ) as book:
        drawn = _drawings(book.mem[book.base : book.base + book.stream_len])
        for index, stored in enumerate(book.sheets()):
            sheet = Sheet(stored.name, budget, bool(stored.visibility))
            for axis, lines in (
                (sheet.rows, stored.rowinfo_map),
                (sheet.columns, stored.colinfo_map),
            ):
                for number, line in sorted(lines.items()):
                    axis.describe(number, number, None, bool(line.hidden))
            for row in range(stored.nrows):
                for column, cell in enumerate(stored.row(row)):
                    runs = stored.rich_text_runlist_map.get((row, column), [])
                    sheet.put(row, column, _cell(book, cell, runs))
            sheet.merges = [(range(*each[:2]), range(*each[2:])) for each in stored.merged_cells]
            for row, column in drawn.get(index, ()):
                sheet.draw(row, column, None)
            yield sheet


def _cell(book: Any, cell: Any, runs: list[tuple[int, int]]) -> Cell:
    def font(index: int) -> Font:
        stored = book.font_list[index]
        return Font(_POSITIONS.get(stored.escapement, "baseline"), bool(stored.struck_out))

    if cell.ctype in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
        return BLANK
    style = book.xf_list[cell.xf_index]
    if cell.ctype == xlrd.XL_CELL_TEXT:
        if not cell.value:  # The format cannot tell this from a formula that gives empty text.
            return Cell(fault=f"{NOT_CALCULATED} as xlsx")
        starts = pairwise([(0, style.font_index), *runs, (len(cell.value), 0)])
        return text_cell(
            (cell.value[start:end], font(index)) for (start, index), (end, _) in starts
        )
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return Cell(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return in_font(Cell(str(bool(cell.value)).upper()), font(style.font_index))
    code = LOCAL_DATE_FORMATS.get(style.format_key, book.format_map[style.format_key].format_str)
    return in_font(number_cell(cell.value, code, bool(book.datemode)), font(style.font_index))


def _drawings(records: bytes) -> dict[int, list[tuple[int, int]]]:
    """The cells that drawings start in, by sheet. xlrd reads none, but their rows must say so."""
    places: dict[int, list[tuple[int, int]]] = {}
    sheet, position, anchor = -1, 0, None
    while position + 4 <= len(records):
        code, size = struct.unpack_from("<HH", records, position)
        content, position = records[position + 4 : position + 4 + size], position + 4 + size
        if code == _START and content[2:3] == bytes([_WORKSHEET]):
            sheet += 1
        elif code in (_DRAWING, _CONTINUED):
            anchor = _ANCHOR.search(content) or anchor
        elif code == _OBJECT and anchor:
            _, column, _, row, row_offset = struct.unpack("<5H", anchor[1])
            if content[4] not in (_COMMENT, _DROP_DOWN):
                is_early = row_offset >= 192  # Of 256 for the row's height.
                places.setdefault(sheet, []).append((row + is_early, column))
            anchor = None
    return places
