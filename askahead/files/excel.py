"""Converts the table in an Excel workbook to a CSV file."""

import csv
import datetime as dt
import itertools
import re
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl

from askahead.data.schema import TableSchema
from askahead.errors import Refusal, some_of
from askahead.files import limits
from askahead.files.delimited import HEADER_WITHIN_LINES, Layout, split_rows

MAX_BYTES = 1_000_000_000
MAX_BYTES_HELD = 100_000_000  # sheets are streamed, but shared strings and styles stay in memory


def workbook_as_csv(path: Path, name: str, schema: TableSchema, scratch: Path) -> Path:
    """Write the sheet that best fits the schema as a CSV file in `scratch`, and return its path."""
    ragged, table = scratch / "ragged.csv", scratch / "sheet.csv"
    height = width = written = 0
    packed_size = path.stat().st_size
    with ragged.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for cells in filter(None, _rows(path, name, schema)):
            height, width = height + 1, max(width, len(cells))
            limits.check_columns(width, name)
            written += writer.writerow(cells)
            limits.check_unpacked(written + height * width, packed_size, name)
    with (
        ragged.open(encoding="utf-8", newline="") as source,
        table.open("w", encoding="utf-8", newline="") as target,
    ):
        rows = split_rows(source, Layout([], ","))
        csv.writer(target).writerows(row + [""] * (width - len(row)) for _, row in rows)
    return table


def _rows(path: Path, name: str, schema: TableSchema) -> Iterator[list[str]]:
    try:
        _check_size(path, name)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, keep_links=False)
            if sheet := _choose_sheet(book.worksheets, name, schema):
                yield from _with_results(sheet, path)
    except (zipfile.BadZipFile, KeyError, IndexError, SyntaxError, TypeError, ValueError) as error:
        raise Refusal(
            f"{name} cannot be read as a workbook: {str(error)[:200].rstrip('.')}. If it is still "
            "being written, run again when it is whole; otherwise save it again, with no password."
        ) from error


def _check_size(path: Path, name: str) -> None:
    with zipfile.ZipFile(path) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    limits.check_unpacked(sum(sizes.values()), path.stat().st_size, name)
    held = sum(n for part, n in sizes.items() if not part.startswith(("xl/worksheets", "xl/media")))
    if sum(sizes.values()) > MAX_BYTES or held > MAX_BYTES_HELD:
        raise Refusal(
            f"{name} is past the limit for a workbook: unpacked, {MAX_BYTES // 10**6:,} MB, of "
            f"which {MAX_BYTES_HELD // 10**6} MB of distinct texts. Save its table as CSV."
        )


def _choose_sheet(sheets: list[Any], name: str, schema: TableSchema) -> Any:
    """Return the visible sheet that names the most of the schema's columns, if any has rows."""
    known = {}
    for sheet in (each for each in sheets if each.sheet_state == "visible"):
        sheet.reset_dimensions()  # some programs store dimensions that are too small
        top = itertools.islice(sheet.iter_rows(), HEADER_WITHIN_LINES)
        if rows := [cells for row in top if (cells := _texts(row))]:
            known[sheet] = max(map(schema.count_known, rows))
    best = [sheet for sheet in known if known[sheet] == max(known.values())]
    # Turns may come with no header at all.
    if best[1:] and schema.required and (schema.has_text or known[best[0]] >= len(schema.required)):
        raise Refusal(
            f"{name} is ambiguous: the sheets {some_of(repr(each.title) for each in best)} could "
            f"each hold the {schema.name}. Save each as a file of its own, or hide all but one."
        )
    return next(iter(best), None)


def _with_results(sheet: Any, path: Path) -> Iterator[list[str]]:
    """Yield rows with each formula's cached result, or its own text if it was never calculated."""

    def results() -> Generator[tuple[int, Any]]:  # a second pass, only if there are formulas
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, keep_links=False, data_only=True)
            book[sheet.title].reset_dimensions()
            yield from enumerate(book[sheet.title].iter_rows())

    with closing(results()) as cached_rows:
        for number, row in enumerate(sheet.iter_rows()):
            if any(cell.data_type == "f" for cell in row):
                found = next(cells for at, cells in cached_rows if at == number)
                pairs = zip(row, found, strict=True)
                row = [a if b.value is None and b.data_type == "n" else b for a, b in pairs]
            yield _texts(row)


def _texts(row: Any) -> list[str]:
    texts = ["" if cell.value is None else _text(cell) for cell in row]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):  # 7, shown as 007
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float) and abs(value) >= 1e15:  # Excel has kept only 15 of its digits
        return f"{value:.15e}"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
