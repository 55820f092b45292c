"""One file of any supported format, as a DuckDB relation with a known header."""

import csv
import gzip
import itertools
import shutil
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from askahead.data import rasa, sql
from askahead.data.quoting import quotes_are_text
from askahead.data.schema import TableSchema
from askahead.data.sources import SourceFile
from askahead.errors import Refusal

MAX_LINE_BYTES = 2_000_000
_HEADER_WITHIN_LINES = 50
_LINES_SAMPLED = 5_000
SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"

_Reading = tuple[list[str], str, int]
"""A line's cells under a separator, that separator, and the line's number."""


@dataclass(frozen=True)
class OpenFile:
    header: list[str]
    relation: str
    """SQL for the rows, in which the columns are named c0, c1 and so on."""
    types: list[str]


@contextmanager
def explained(file: SourceFile) -> Iterator[None]:
    """Turn a reader's complaint into a refusal that names the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise Refusal(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from error
    except (duckdb.Error, pa.ArrowException, csv.Error, OSError, EOFError, zlib.error) as error:
        # DuckDB goes on to quote the row, and to offer options that the spec does not have.
        lines = str(error).split("Possible")[0].splitlines()[:4]
        cause = " ".join(line for line in lines if not line.startswith("Original Line"))
        raise Refusal(
            f"{file.name} cannot be read: {cause.strip().rstrip('.')}. "
            "If it is still being written, run again when it is whole; otherwise export it again."
        ) from error


def open_file(
    db: sql.Connection, file: SourceFile, schema: TableSchema, scratch: Path
) -> OpenFile | None:
    """None for a file with nothing in it, not even a header."""
    if file.format == "parquet":
        header, reader = _parquet(file, scratch)
    elif file.format == "jsonl":
        header, reader = _json_lines(db, file)
    elif file.format == "rasa":
        header, reader = _rasa(file, schema, scratch)
    else:
        header, reader = _delimited(file, schema, scratch)
    if not header:
        return None
    relation = f"{reader} AS file({', '.join(f'c{at}' for at in range(len(header)))})"
    return OpenFile(header, relation, list(map(str, db.sql(f"FROM {relation}").types)))


def _parquet(file: SourceFile, scratch: Path) -> tuple[list[str], str]:
    path = file.path
    if file.gzipped:
        path = scratch / "unpacked.parquet"
        with gzip.open(file.path) as packed, path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    return pq.read_schema(path).names, sql.parquet(path)


def _json_lines(db: sql.Connection, file: SourceFile) -> tuple[list[str], str]:
    compression = "gzip" if file.gzipped else "uncompressed"
    source = (
        f"{sql.file_literal(file.path)}, format = 'auto', compression = '{compression}', "
        "hive_partitioning = false"
    )
    keys = f"SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects({source}) ORDER BY 1"
    header = [key for (key,) in db.execute(keys).fetchall() if key]
    return header, f"read_json({source}, records = true, columns = {_as_text(header)})"


def _rasa(file: SourceFile, schema: TableSchema, scratch: Path) -> tuple[list[str], str]:
    with (gzip.open if file.gzipped else open)(file.path, "rb") as content:
        examples = rasa.read_examples(content, file.name)
    if not examples:
        return [], ""
    header, path = _text_and_intent(schema), scratch / "rasa.parquet"
    pq.write_table(pa.table(list(map(pa.array, zip(*examples, strict=True))), header), path)
    return header, sql.parquet(path)


def _delimited(file: SourceFile, schema: TableSchema, scratch: Path) -> tuple[list[str], str]:
    """The header is the line that names most of our columns, which also settles the separator."""
    tidy = _tidy_copy(file, scratch)
    with tidy.open(encoding="utf-8") as text:
        readings = [
            (next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator, skip)
            for skip, line in enumerate(itertools.islice(_lines(text), _HEADER_WITHIN_LINES))
            for separator in SEPARATORS
            if line.strip()
        ]
    if not readings:
        return [], ""
    header, separator, skip = max(readings, key=lambda reading: schema.count_known(reading[0]))
    if not schema.required:
        header, separator, skip = _first_of_full_width(readings)
    if schema.of_turns and (bare := _bare_texts_and_labels(tidy, schema, header)):
        (header, separator), skip = bare, -1
    if len(header) == 1:  # so a comma in a line is part of its text
        separator = _NO_SEPARATOR
    quote = '"'
    if schema.of_turns and separator == "\t":
        with tidy.open(encoding="utf-8") as text:
            quote = "" if quotes_are_text(list(_lines(text))[skip + 1 :], len(header)) else quote
    return header, (
        f"read_csv({sql.file_literal(tidy)}, auto_detect = false, header = false, "
        f"skip = {skip + 1}, delim = {sql.literal(separator)}, quote = '{quote}', "
        f"escape = '{quote}', allow_quoted_nulls = false, max_line_size = {MAX_LINE_BYTES}, "
        "hive_partitioning = false, "
        f"columns = {_as_text([f'c{position}' for position in range(len(header))])})"
    )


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
    for separator in SEPARATORS:
        with path.open(encoding="utf-8") as text:
            lines = itertools.islice(_lines(text), _LINES_SAMPLED)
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
            names = _text_and_intent(schema)
            return (names if at else names[::-1]), separator
    return None


def _text_and_intent(schema: TableSchema) -> list[str]:
    return [schema.spellings(column)[0] for column in ("text", "intent")]


def _tidy_copy(file: SourceFile, scratch: Path) -> Path:
    """DuckDB's strict mode catches a half-written row, but also mixed line ends and blank lines."""
    tidy = scratch / "tidy.csv"
    with (
        (gzip.open if file.gzipped else open)(file.path, "rt", encoding="utf-8-sig") as text,
        tidy.open("w", encoding="utf-8") as copy,
    ):
        quotes = 0
        for line in _lines(text):
            inside_a_cell = quotes % 2
            copy.write("\n" if line.isspace() and not inside_a_cell else line)
            quotes += line.count('"')
    return tidy


def _lines(text: TextIO) -> Iterator[str]:
    """An overlong line comes in pieces, so that it is never held whole."""
    return iter(lambda: text.readline(MAX_LINE_BYTES), "")


def _as_text(names: list[str]) -> str:
    """Nothing is typed by guesswork, so 007 and long ids keep their digits."""
    return "{" + ", ".join(f"{sql.literal(name)}: 'VARCHAR'" for name in names) + "}"
