"""All the files of one table, as one DuckDB view with our column names and real timestamps."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from askahead.data import cells, sql, timestamps
from askahead.data.formats import OpenFile, explained, open_file
from askahead.data.schema import FEATURE_PREFIX, TableSchema, column_key
from askahead.data.sources import SourceFile, find_files
from askahead.errors import Refusal

_ROWS_PER_FILE = 2**40  # so that one number orders rows by file, then by place in the file


@dataclass(frozen=True)
class RawTable:
    schema: TableSchema
    view: str
    """Has the schema's columns, the features, `day`, `file` and `place` (the order of arrival)."""
    features: dict[str, str]
    """Each feature's key, and its name as the last file spells it."""
    headers: frozenset[str]
    """The key of every column in any file, whether it is read or not."""

    @property
    def columns(self) -> list[str]:
        names = [*self.schema.columns, *(FEATURE_PREFIX + key for key in self.features)]
        return [sql.identifier(name) for name in names]


def read_table(
    db: sql.Connection,
    location: str,
    schema: TableSchema,
    date_order: timestamps.DateOrder | None,
    scratch: Path,
) -> RawTable:
    """The view reads from copies in `scratch`, so later changes to the files do not reach it."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    features: dict[str, str] = {}
    headers: set[str] = set()
    copies = []
    for number, file in enumerate(find_files(location, folder)):
        copy = folder / f"{number}.parquet"
        with explained(file):
            if opened := open_file(db, file, schema, folder):
                features |= _copy_as_text(db, file, opened, schema, number, copy)
                headers.update(map(column_key, opened.header))
                copies.append(sql.file_literal(copy))
    if not copies:
        raise Refusal(f"{location} is empty: it has no header and no rows. Export it again.")

    rows = f"read_parquet([{', '.join(copies)}], union_by_name = true, hive_partitioning = false)"
    instant = timestamps.parse_expression(db, rows, date_order)
    view = f"rows_{folder.name}"
    db.execute(
        f"""CREATE VIEW {view} AS SELECT *, timestamp::DATE AS day
            FROM (SELECT *, coalesce(instant, {instant}) AS timestamp FROM {rows})"""
    )
    _refuse_bad_times(db, view)
    return RawTable(schema, view, dict(sorted(features.items())), frozenset(headers))


def _copy_as_text(
    db: sql.Connection,
    file: SourceFile,
    opened: OpenFile,
    schema: TableSchema,
    number: int,
    copy: Path,
) -> dict[str, str]:
    positions = schema.match(opened.header, file.name)
    types = [row[1] for row in db.execute(f"DESCRIBE FROM {opened.relation}").fetchall()]
    texts = {name: cells.as_text(f"c{at}", types[at]) for name, at in positions.items()}
    features = {
        name.removeprefix(FEATURE_PREFIX): at
        for name, at in positions.items()
        if name.startswith(FEATURE_PREFIX)
    }
    maybe_numbers = {
        key: f"c{at}"
        for key, at in features.items()
        if types[at] == "VARCHAR" and schema.kind(key) in ("auto", "numeric")
    }
    for key, text in cells.plain_numbers(db, opened.relation, maybe_numbers, file.name).items():
        texts[FEATURE_PREFIX + key] = text
    for column in schema.columns:
        text = texts.get(column, "NULL::VARCHAR")
        texts[column] = text if column == "timestamp" else cells.as_name(text)

    blank = f"coalesce({', '.join(map(sql.identifier, texts))}) IS NULL"
    time = positions["timestamp"]
    typed_time = types[time].startswith(("TIMESTAMP", "DATE"))
    db.execute(
        f"""COPY (
            SELECT * EXCLUDE (timestamp), {"NULL::VARCHAR" if typed_time else "timestamp"}
                   AS time_text, {sql.literal(file.name)} AS file
            FROM (SELECT {", ".join(f"{text} AS {sql.identifier(c)}" for c, text in texts.items())},
                         {f"c{time}" if typed_time else "NULL"}::TIMESTAMPTZ AS instant,
                         {number * _ROWS_PER_FILE} + row_number() OVER () AS place
                  FROM {opened.relation})
            WHERE NOT {blank}
        ) TO {sql.literal(copy)} (FORMAT parquet, ROW_GROUP_SIZE {sql.ROW_GROUP})"""
    )
    return {key: opened.header[at].strip() for key, at in features.items()}


def _refuse_bad_times(db: sql.Connection, view: str) -> None:
    count, first = sql.one_row(
        db,
        f"""SELECT count(*), arg_min((file, place % {_ROWS_PER_FILE}, time_text), place)
            FROM {view} WHERE timestamp IS NULL OR NOT isfinite(timestamp)
                           OR day NOT BETWEEN '1900-01-01' AND '9000-01-01'""",
    )
    if count:
        file, row, text = first
        problem = f"the timestamp '{text[:60]}', which is not a time" if text else "no timestamp"
        others = f" The same goes for {count - 1:,} more." if count > 1 else ""
        raise Refusal(
            f"Row {row:,} of {file} has {problem}.{others} "
            "Write times such as 2026-05-22 14:30:00, or remove those rows."
        )
