"""CSV and TSV files: where the header is, and whether the last row is whole."""

import csv
import itertools
import string
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from askahead.data import sql
from askahead.data.schema import MAX_COLUMNS, TableSchema
from askahead.errors import Refusal
from askahead.files import limits
from askahead.files.quoting import quotes_are_text

HEADER_WITHIN_LINES = 50
_LINES_SAMPLED = 5_000
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_ROWS_TO_TELL_BY = 50


class _Header(NamedTuple):
    names: list[str]
    separator: str
    lines: int
    """Those that it takes up, with all above it."""


def open_delimited(
    db: sql.Connection, path: Path, name: str, schema: TableSchema, scratch: Path
) -> tuple[list[str], str, str]:
    """The header, SQL for the rows, and the separator."""
    csv.field_size_limit(limits.MAX_TEXT_BYTES)
    if not (header := _find_header(path, name, schema)):
        return [], "", ""
    if len(header.names) == 1:  # so a comma in a line is part of its text
        header = header._replace(separator=_NO_SEPARATOR)
    quote, tidy = '"', scratch / "tidy.csv"
    if schema.has_text and header.separator == "\t":
        rows = list(itertools.islice(_lines(path, name), header.lines, None))
        quote = "" if quotes_are_text(rows, len(header.names)) else quote
    last_line = _tidy_copy(_lines(path, name), header, quote, tidy)
    columns = [f"c{position}" for position in range(len(header.names))]
    reader = (
        f"read_csv({sql.file_literal(tidy)}, auto_detect = false, header = false, "
        f"skip = {header.lines}, delim = {sql.literal(header.separator)}, quote = '{quote}', "
        f"escape = '{quote}', allow_quoted_nulls = false, "
        f"max_line_size = {limits.MAX_TEXT_BYTES}, hive_partitioning = false, "
        f"columns = {sql.text_columns(columns)})"
    )
    if last_line.endswith("\0") or (
        not last_line.endswith("\n") and _ends_in_a_cut_cell(db, reader, columns[-1])
    ):
        raise Refusal(
            f"{name} looks half written: it ends in {last_line[-30:]!r}, with no line break. If it "
            "is still being written, run again when it is whole; otherwise end it with one."
        )
    return header.names, reader, header.separator


def _lines(path: Path, name: str) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as text:
        while line := text.readline(limits.MAX_TEXT_BYTES):
            if len(line) == limits.MAX_TEXT_BYTES:
                raise limits.too_long(name, "line")
            yield line


def _find_header(path: Path, name: str, schema: TableSchema) -> _Header | None:
    """The row that names most of our columns, which also settles the separator."""
    top, readings = list(itertools.islice(_lines(path, name), 2 * HEADER_WITHIN_LINES)), []
    for start, line in enumerate(top[:HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS if line.strip() else ():
            reader = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
            names = next(reader)[: MAX_COLUMNS + 1]
            readings.append(_Header(names, separator, start + reader.line_num))
    if not readings:
        return None
    found = max(readings, key=lambda reading: schema.count_known(reading.names))
    if not schema.required:
        found = _first_of_full_width(readings)
    limits.check_columns(len(found.names), name)
    if not schema.has_text or schema.count_known(found.names) >= min(2, len(found.names)):
        return found
    sample = list(itertools.islice(_lines(path, name), _LINES_SAMPLED))
    return _bare_texts_and_labels(sample, schema) or found


def _first_of_full_width(readings: list[_Header]) -> _Header:
    """With no name to look for, the header is the first line as wide and as full as most are."""
    shapes = Counter((separator, len(names)) for names, separator, _ in readings if names[1:])
    shape = max(shapes, key=lambda each: (shapes[each], each[1]), default=None)
    fitting = [each for each in readings if (each.separator, len(each.names)) == shape]
    return next((each for each in fitting if any(each.names[1:])), readings[0])


def _bare_texts_and_labels(lines: list[str], schema: TableSchema) -> _Header | None:
    """For two columns with no header, if the first line is surely data."""
    for separator in _SEPARATORS:
        reader = csv.reader(
            lines,
            delimiter=separator,
            quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL,
        )
        rows = [row for row in reader if any(map(str.strip, row))]
        if {len(row) for row in rows[:-1]} != {2}:
            continue
        columns = list(zip(*rows[:-1], strict=True))
        at = min((0, 1), key=lambda column: len(set(columns[column])))
        labels, texts = columns[at], columns[1 - at]
        if labels.count(labels[0]) > 1 and 2 * len(set(labels)) <= len(set(texts)):
            names = schema.text_and_intent
            return _Header(names if at else names[::-1], separator, 0)
    return None


def _tidy_copy(lines: Iterator[str], header: _Header, quote: str, tidy: Path) -> str:
    """DuckDB's strict mode catches a half-written row, but also mixed line ends and blank lines.

    Gives the last line.
    """
    above = list(itertools.islice(lines, header.lines))
    # Files that were joined end to end repeat their header.
    repeats = {*above[-1:], *("\ufeff" + line for line in above[-1:])} if header.names[1:] else ()
    with tidy.open("w", encoding="utf-8") as copy:
        copy.write("-\n" * len(above))  # which keeps the lines' numbers, and holds no stray quote
        quotes, line, blank = 0, "\n", string.whitespace + header.separator
        for line in lines:
            is_no_row = not quotes % 2 and (line in repeats or not line.lstrip(blank))
            copy.write("\n" if is_no_row else line)
            quotes += line.count(quote) if quote else 0
    return line


def _ends_in_a_cut_cell(db: sql.Connection, reader: str, column: str) -> bool:
    """A row that was cut in its last cell has all its separators. Only the other rows can tell."""
    cut = db.execute(
        f"""WITH cells AS MATERIALIZED (
                SELECT cell, count(*) AS n, max(place) AS place
                FROM (SELECT {column} AS cell, row_number() OVER () AS place FROM {reader})
                GROUP BY cell),
            last AS (FROM cells ORDER BY place DESC LIMIT 1)
            SELECT last.cell FROM last JOIN cells other ON other.cell != last.cell
            WHERE last.n = 1 GROUP BY last.cell
            HAVING sum(other.n) >= {_ROWS_TO_TELL_BY} AND (
                -- the start of a value, in a column where nearly all recur
                (bool_or(starts_with(other.cell, last.cell))
                 AND count(*) FILTER (other.n = 1) < 0.05 * sum(other.n)
                 AND try_cast(last.cell AS DOUBLE) IS NULL)
                -- or too short a time
                OR (min(length(other.cell)) = max(length(other.cell))
                    AND min(length(other.cell)) > length(last.cell)
                    AND bool_and(regexp_matches(other.cell, '^\\d[\\d./-]{{7}}'))))"""
    )
    return bool(cut.fetchall())
