"""One file of any supported format, as a DuckDB relation with a known header."""

import csv
import gzip
import itertools
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from askahead.data import sql
from askahead.data.schema import TableSchema
from askahead.data.sources import SourceFile
from askahead.errors import Refusal

MAX_LINE_BYTES = 2_000_000
_HEADER_WITHIN_LINES = 50
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class OpenFile:
    header: list[str]
    relation: str
    """SQL for the rows, in which the columns are named c0, c1 and so on."""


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
    else:
        header, reader = _delimited(file, schema, scratch)
    aliases = ", ".join(f"c{position}" for position in range(len(header)))
    return OpenFile(header, f"{reader} AS file({aliases})") if header else None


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


def _delimited(file: SourceFile, schema: TableSchema, scratch: Path) -> tuple[list[str], str]:
    """The header is the line that names most of our columns, which also settles the separator."""
    tidy = _tidy_copy(file, scratch)
    with tidy.open(encoding="utf-8") as text:
        readings = [
            (next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator, skip)
            for skip, line in enumerate(itertools.islice(_lines(text), _HEADER_WITHIN_LINES))
            for separator in _SEPARATORS
            if line.strip()
        ]
    if not readings:
        return [], ""
    header, separator, skip = max(readings, key=lambda reading: schema.count_known(reading[0]))
    return header, (
        f"read_csv({sql.file_literal(tidy)}, auto_detect = false, header = true, skip = {skip}, "
        f"delim = {sql.literal(separator)}, quote = '\"', escape = '\"', "
        f"max_line_size = {MAX_LINE_BYTES}, hive_partitioning = false, "
        f"columns = {_as_text([f'c{position}' for position in range(len(header))])})"
    )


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
