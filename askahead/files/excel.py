"""The reader of Excel workbooks: it chooses a sheet and yields its rows, or writes them as CSV."""

import csv
import datetime as dt
import io
import itertools
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import openpyxl

from askahead.data.schema import TableSchema
from askahead.errors import Refusal, some_of
from askahead.files import limits
from askahead.files.delimited import HEADER_WITHIN_LINES, Layout, split_rows

MAX_BYTES = 1_000_000_000
MAX_BYTES_HELD = 100_000_000  # sheets are streamed, but shared strings and styles stay in memory

_DAMAGE = (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError)

Rows = list[list[str]]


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


def unpacked_sizes(file: BinaryIO, name: str) -> dict[str, int]:
    """The size of each part of a workbook, which is known without unpacking it."""
    with _explained(name), zipfile.ZipFile(file) as archive:
        return {part.filename: part.file_size for part in archive.infolist()}


def sheet_rows(
    file: BinaryIO,
    name: str,
    choose: Callable[[dict[str, Rows]], str | None],
    text: Callable[[Any], str],
    max_bytes: int = MAX_BYTES,
) -> Generator[list[str]]:
    """Yield the rows of one sheet, with each cell that has a value as `text` writes it.

    `choose` gets the first rows of each visible sheet that has any, and returns the title of one.
    """
    _check_size(file, name, max_bytes)
    with _explained(name), warnings.catch_warnings(action="ignore"):
        book, tops = openpyxl.load_workbook(file, read_only=True, keep_links=False), {}
        for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs store dimensions that are too small
            top = itertools.islice(sheet.iter_rows(), HEADER_WITHIN_LINES)
            if any(rows := [_texts(row, text) for row in top]):
                tops[sheet.title] = rows
        if (title := choose(tops)) is not None:
            yield from (_texts(row, text) for row in _with_results(book[title], file))


def _rows(path: Path, name: str, schema: TableSchema) -> Iterator[list[str]]:
    with path.open("rb") as file:
        yield from sheet_rows(file, name, lambda tops: _choose_sheet(tops, name, schema), as_stored)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Refusal(
            f"{name} cannot be read as a workbook: {str(error)[:200].rstrip('.')}. If it is still "
            "being written, run again when it is whole; otherwise save it again, with no password."
        ) from error


def _check_size(file: BinaryIO, name: str, max_bytes: int) -> None:
    sizes = unpacked_sizes(file, name)
    limits.check_unpacked(sum(sizes.values()), file.seek(0, io.SEEK_END), name)
    held = sum(n for part, n in sizes.items() if not part.startswith(("xl/worksheets", "xl/media")))
    if sum(sizes.values()) > max_bytes or held > MAX_BYTES_HELD:
        raise Refusal(
            f"{name} is past the limit for a workbook: unpacked, {max_bytes // 10**6:,} MB, of "
            f"which {MAX_BYTES_HELD // 10**6} MB of distinct texts. Save its table as CSV."
        )


def _choose_sheet(tops: dict[str, Rows], name: str, schema: TableSchema) -> str | None:
    """Return the sheet that names the most of the schema's columns, if there is any sheet."""
    known = {title: max(map(schema.count_known, rows)) for title, rows in tops.items()}
    best = [title for title in known if known[title] == max(known.values())]
    # Turns may come with no header at all.
    if best[1:] and schema.required and (schema.has_text or known[best[0]] >= len(schema.required)):
        raise Refusal(
            f"{name} is ambiguous: the sheets {some_of(map(repr, best))} could "
            f"each hold the {schema.name}. Save each as a file of its own, or hide all but one."
        )
    return next(iter(best), None)


def _with_results(sheet: Any, file: BinaryIO) -> Iterator[Any]:
    """Yield rows with each formula's cached result, or its own text if it was never calculated."""

    def results() -> Generator[tuple[int, Any]]:  # a second pass, only if there are formulas
        book = openpyxl.load_workbook(file, read_only=True, keep_links=False, data_only=True)
        book[sheet.title].reset_dimensions()
        yield from enumerate(book[sheet.title].iter_rows())

    with closing(results()) as cached_rows:
        for number, row in enumerate(sheet.iter_rows()):
            if any(cell.data_type == "f" for cell in row):
                found = next(cells for at, cells in cached_rows if at == number)
                pairs = zip(row, found, strict=True)
                row = [a if b.value is None and b.data_type == "n" else b for a, b in pairs]
            yield row


def _texts(row: Any, text: Callable[[Any], str]) -> list[str]:
    texts = ["" if cell.value is None else text(cell) for cell in row]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def as_stored(cell: Any) -> str:
    """A cell's value in full, however its format rounds it."""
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
