"""Tables for the readers' tests."""

import xlsxwriter

from lookaway.problems.reader import read_problems


def read_set(path, content=None, **defaults):
    if content is not None:
        path.write_text(content)
    return read_problems(path, defaults, path.parent / ".scratch")


def write_xlsx(path, fill=None, **sheets):
    """A cell is a value, a pair of a value and its format, or a list of such pairs of text.

    `fill` gets the first sheet.
    """
    with xlsxwriter.Workbook(path) as book:

        def styled(cell):
            value, style = cell if isinstance(cell, tuple) else (cell, {})
            return value, book.add_format(
                {"num_format": style} if isinstance(style, str) else style
            )

        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if isinstance(cell, list):
                        runs = [part for run in cell for part in reversed(styled(run))]
                        sheet.write_rich_string(row, column, *runs)
                    else:
                        sheet.write(row, column, *styled(cell))
        if fill:
            fill(book.worksheets()[0])
    return path
