"""Opens a spreadsheet in the format that its content shows."""

import struct
from pathlib import Path
from xml.etree.ElementTree import ParseError

from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from lookaway.core.errors import LookawayError
from lookaway.problems.archives import opened_zip
from lookaway.problems.sheets.ods import CONTENT, OdsBook
from lookaway.problems.sheets.package import Package
from lookaway.problems.sheets.sheet import CellBudget, Sheet
from lookaway.problems.sheets.xls import xls_sheets
from lookaway.problems.sheets.xlsx import XlsxBook

_DAMAGE = (ParseError, XLRDError, CompDocError, struct.error, AssertionError, RecursionError)


def read_sheets(path: Path, scratch: Path) -> list[Sheet]:
    """Their images go to `scratch`."""
    budget = CellBudget(path.name)
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    try:
        if not is_zip:
            return list(xls_sheets(path, budget))
        with opened_zip(path, "save it again") as archive:
            package = Package(archive, path.name, scratch)
            return list((OdsBook if CONTENT in package else XlsxBook)(package).sheets(budget))
    except (*_DAMAGE, LookupError, ValueError, TypeError, OverflowError):
        raise LookawayError(f"{path.name} is damaged or has a password; save it again") from None
