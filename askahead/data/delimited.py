"""CSV and TSV files: where the header is, and whether the last row is whole."""

import csv
import itertools
from collections import Counter
from pathlib import Path

from askahead.data import limits, sql
from askahead.data.quoting import quotes_are_text
from askahead.data.schema import TableSchema
from askahead.errors import Refusal

HEADER_WITHIN_LINES = 50
_LINES_SAMPLED = 5_000
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_ROWS_TO_TELL_BY = 50

_Reading = tuple[list[str], str, int]
"""A line's cells under a separator, that separator, and the line's number."""


def open_delimited(
    db: sql.Connection, path: Path, name: str, schema: TableSchema, scratch: Path
) -> tuple[list[str], str]:
    """The header, and SQL for the rows.

    The header is the line that names most of our columns, which also settles the separator.
    """
    csv.field_size_limit(limits.MAX_TEXT_BYTES)
    tidy = scratch / "tidy.csv"
    ends_in_a_break = _tidy_copy(path, name, tidy)
    if not (found := _find_header(tidy, schema, name)):
        return [], ""
    header, separator, skip = found
    if len(header) == 1:  # so a comma in a line is part of its text
        separator = _NO_SEPARATOR
    quote = '"'
    if schema.of_turns and separator == "\t":
        with tidy.open(encoding="utf-8") as text:
            quote = "" if quotes_are_text(text.readlines()[skip + 1 :], len(header)) else quote
    columns = [f"c{position}" for position in range(len(header))]
    reader = (
        f"read_csv({sql.file_literal(tidy)}, auto_detect = false, header = false, "
        f"skip = {skip + 1}, delim = {sql.literal(separator)}, quote = '{quote}', "
        f"escape = '{quote}', allow_quoted_nulls = false, "
        f"max_line_size = {limits.MAX_TEXT_BYTES}, hive_partitioning = false, "
        f"columns = {sql.text_columns(columns)})"
    )
    if not ends_in_a_break:
        _refuse_cut_cell(db, reader, columns[-1], name)
    return header, reader


def _find_header(path: Path, schema: TableSchema, name: str) -> _Reading | None:
    readings = []
    with path.open(encoding="utf-8") as text:
        for skip, line in enumerate(itertools.islice(text, HEADER_WITHIN_LINES)):
            for separator in _SEPARATORS if line.strip() else ():
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                readings.append((cells[: limits.MAX_COLUMNS + 1], separator, skip))
    if not readings:
        return None
    found = max(readings, key=lambda reading: schema.count_known(reading[0]))
    if not schema.required:
        found = _first_of_full_width(readings)
    limits.check_columns(len(found[0]), name)
    if schema.of_turns and (bare := _bare_texts_and_labels(path, schema, found[0])):
        return *bare, -1
    return found


def _first_of_full_width(readings: list[_Reading]) -> _Reading:
    """With no name to look for, the header is the first line as wide and as full as most are."""
    shapes = Counter((separator, len(cells)) for cells, separator, _ in readings if cells[1:])
    shape = max(shapes, key=lambda each: (shapes[each], each[1]), default=None)
    fitting = [each for each in readings if (each[1], len(each[0])) == shape]
    return next((each for each in fitting if any(each[0][1:])), readings[0])


def _bare_texts_and_labels(
    path: Path, schema: TableSchema, header: list[str]
) -> tuple[list[str], str] | None:
    """The header and separator of two columns with no header, if the first line is surely data."""
    if schema.count_known(header) >= min(2, len(header)):
        return None
    for separator in _SEPARATORS:
        with path.open(encoding="utf-8") as text:
            lines = itertools.islice(text, _LINES_SAMPLED)
            rows = [
                row
                for row in csv.reader(
                    lines,
                    delimiter=separator,
                    quoting=csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL,
                )
                if any(row)
            ]
        if {len(row) for row in rows[:-1]} != {2}:
            continue
        columns = list(zip(*rows[:-1], strict=True))
        at = min((0, 1), key=lambda column: len(set(columns[column])))
        labels, texts = columns[at], columns[1 - at]
        if labels.count(labels[0]) > 1 and 2 * len(set(labels)) <= len(set(texts)):
            names = schema.text_and_intent
            return (names if at else names[::-1]), separator
    return None


def _tidy_copy(path: Path, name: str, tidy: Path) -> bool:
    """DuckDB's strict mode catches a half-written row, but also mixed line ends and blank lines.

    Says whether the file ends in a line break.
    """
    with path.open(encoding="utf-8-sig") as text, tidy.open("w", encoding="utf-8") as copy:
        quotes, line = 0, ""
        for line in iter(lambda: text.readline(limits.MAX_TEXT_BYTES), ""):
            if len(line) == limits.MAX_TEXT_BYTES:
                raise limits.too_long(name, "line")
            inside_a_cell = quotes % 2
            copy.write("\n" if line.isspace() and not inside_a_cell else line)
            quotes += line.count('"')
    return line.endswith("\n")


def _refuse_cut_cell(db: sql.Connection, reader: str, column: str, name: str) -> None:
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
                -- or too short, in a column of one width, such as times
                OR (min(length(other.cell)) = max(length(other.cell))
                    AND min(length(other.cell)) >= greatest(8, length(last.cell) + 1)))"""
    ).fetchone()
    if cut:
        raise Refusal(
            f"{name} looks half written: it ends in '{cut[0][:60]}', with no line break. If it is "
            "still being written, run again when it is whole; otherwise end it with a line break."
        )
