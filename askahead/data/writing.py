"""Writes a table in the format that the file's extension names."""

from pathlib import Path

import duckdb
import pyarrow as pa

from askahead.data import sql
from askahead.data.sources import FORMATS, extension
from askahead.errors import Refusal
from askahead.storage.folder import replacing

# A spreadsheet would run such a cell. A plain negative number is harmless.
_FORMULA = r"^([=+@\t\r]|-.*[^\d.])"


def check_output(path: Path) -> None:
    if extension(path.name) not in FORMATS:
        raise Refusal(
            f"Cannot tell the format of {path}. End it in .parquet, .csv, .tsv or .jsonl."
        )


def write_table(table: pa.Table, path: Path) -> None:
    check_output(path)
    suffix = extension(path.name)
    compression = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    separator = "\t" if suffix == ".tsv" else ","
    options = {
        "parquet": "FORMAT parquet",
        "jsonl": f"FORMAT json, COMPRESSION {compression}",
        "csv": f"FORMAT csv, DELIMITER '{separator}', COMPRESSION {compression}",
    }[FORMATS[suffix]]
    if FORMATS[suffix] == "parquet" and compression == "gzip":
        raise Refusal(f"Parquet is compressed already. Leave the .gz off {path}.")
    columns = [
        _as_cell(field) if FORMATS[suffix] == "csv" else field.name for field in table.schema
    ]
    try:
        with sql.connect() as db, replacing(path.absolute()) as scratch:
            db.register("result", table)
            query = f"SELECT {', '.join(columns)} FROM result"
            db.execute(f"COPY ({query}) TO {sql.literal(scratch)} ({options})")
    except (OSError, duckdb.IOException) as error:
        raise Refusal(f"{path} cannot be written: {error}. Choose another `--output`.") from error


def _as_cell(field: pa.Field) -> str:
    name = field.name
    if not pa.types.is_string(field.type):
        return name
    return f"if(regexp_matches({name}, '{_FORMULA}'), '''' || {name}, {name}) AS {name}"
