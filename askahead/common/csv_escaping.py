"""Prevents CSV injection: text that a spreadsheet would run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*(?!-\d+(\.\d+)?\Z)[=+\-@\t\r]")  # a negative number is harmless


def guarded(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `guarded` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_sheet(rows: Iterable[Sequence[str]]) -> bytes:
    """Return a CSV file with formulas escaped, and a byte-order mark so that Excel reads UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(map(guarded, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")
