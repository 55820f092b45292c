"""Keeps text in a CSV file from being run when a spreadsheet opens it."""

import re

_FORMULA = re.compile(r"'*(?!-\d+(\.\d+)?\Z)[=+\-@\t\r]")  # a negative number is harmless


def guarded(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
