"""A workbook as people see it: cells are read as their formats show them, and written as text."""

import io
import itertools
import re
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from askahead.files.excel import as_stored

_DIGITS_KEPT = 15  # by Excel
_ROWS_MEASURED = 100
_WIDTHS = range(12, 61)
# XML cannot hold a control character, so a workbook has _x000D_ for a carriage return.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")
_AFFIX = r'(?:"[^"]*"|\[[^]]*\]|[\\_*].|[ %$€£¥])'
_NUMBER_FORMAT = re.compile(rf"({_AFFIX}*)(?:#,#*)?#*0(?:\.(0{{1,9}}))?({_AFFIX}*)(?:;.*)?")


class _Format(NamedTuple):
    prefix: str
    decimals: int
    suffix: str
    scale: int


def as_shown(cell: Any) -> str:
    """A cell's value with the decimals, currency and percent sign that its format gives it.

    Thousands are not grouped, since the separator is the choice of the computer that shows them.
    """
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
    if type(value) not in (int, float):
        return as_stored(cell)
    if not abs(value) < 10**_DIGITS_KEPT:
        return f"{Decimal(value):.{_DIGITS_KEPT - 1}E}"  # its last digits are lost, which must show
    number = Decimal(f"{value:.{_DIGITS_KEPT}g}")
    if not (shown := _format(cell.number_format)):
        return as_stored(cell) if isinstance(value, int) else f"{number:f}"
    digits = (abs(number) * shown.scale).quantize(Decimal(10) ** -shown.decimals, ROUND_HALF_UP)
    return f"{'-' * (number < 0)}{shown.prefix}{digits:f}{shown.suffix}"


@lru_cache(maxsize=1_000)
def _format(code: str) -> _Format | None:
    if not (found := _NUMBER_FORMAT.fullmatch(code)):
        return None
    before, after = re.findall(_AFFIX, found[1]), re.findall(_AFFIX, found[3])
    prefix, suffix = ("".join(map(_literal, parts)) for parts in (before, after))
    return _Format(prefix, len(found[2] or ""), suffix, 100 if "%" in before + after else 1)


def _literal(part: str) -> str:
    if part.startswith("[$"):  # a currency and its locale, as in [$€-407]
        return part[2:-1].partition("-")[0]
    return "" if part[0] in "[_*" else part.removeprefix("\\").strip('"')  # colours and padding


def write_workbook(title: str, rows: Iterable[Sequence[str]]) -> bytes:
    """Write a header and its rows as text, so that no cell is run as a formula or loses a digit."""
    book, remaining = openpyxl.Workbook(write_only=True), iter(rows)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "B2"
    top = list(itertools.islice(remaining, _ROWS_MEASURED))
    for position, texts in enumerate(zip(*top, strict=True), start=1):
        column = sheet.column_dimensions[get_column_letter(position)]
        column.width = min(max(_WIDTHS[0], *(len(text) + 2 for text in texts)), _WIDTHS[-1])
        column.number_format = "@"  # what staff add below stays text too
    heads, cells = ([WriteOnlyCell(sheet) for _ in top[0]] for _ in range(2))
    for head, cell in zip(heads, cells, strict=True):
        head.font, head.number_format, cell.number_format = Font(b=True), "@", "@"
    for number, row in enumerate(itertools.chain(top, remaining)):
        # A row is written as it is appended, so one set of styled cells serves for all.
        for cell, text in zip(used := cells if number else heads, row, strict=True):
            cell.value = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
            cell.data_type = "s"
        sheet.append([cell if cell.value else None for cell in used])
    book.save(content := io.BytesIO())
    return content.getvalue()
