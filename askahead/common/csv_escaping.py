"""Prevents CSV injection: text that a spreadsheet would run as a formula."""

import re

_FORMULA = re.compile(r"'*(?!-\d+(\.\d+)?\Z)[=+\-@\t\r]")  # a negative number is harmless


def guarded(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `guarded` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
