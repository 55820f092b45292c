"""Reads all the files of a table into one DuckDB view, with standard names and parsed times."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from askahead.data import sql
from askahead.data.schema import FEATURE_PREFIX, CellCheck, Source, TableSchema, column_key
from askahead.data.snapshot import ROWS_PER_FILE
from askahead.errors import Refusal
from askahead.files import cells, limits, timestamps
from askahead.files.features import FeatureColumns
from askahead.files.formats import OpenFile, explained, open_file
from askahead.files.sources import FORMATS, RASA_FORMATS, SourceFile, Wanted, find_files, without

_EXACT_UP_TO = {"FLOAT": 2**24, "DOUBLE": 2**53}
_ROUNDED_ID = CellCheck(
    r"regexp_full_match(CELL, '\d([.,]\d+)?[eE]\+\d\d')",
    "It was rounded as a number, so different ids would merge. Export the column as text",
)


@dataclass(frozen=True)
class RawTable:
    """A table as it was read from its files, before it becomes part of a snapshot."""

    schema: TableSchema
    view: str
    """The name of a view with the schema's columns, `day`, `file` and `row_order` (file order)."""
    files: list[SourceFile]
    feature_columns: list[FeatureColumns]
    features: dict[str, str]
    """Maps each feature's key to its name, as the last file spells it."""
    headers: frozenset[str]
    """The key of every column in any file, whether it is read or not."""

    @property
    def columns(self) -> list[str]:
        return [sql.identifier(name) for name in self.schema.columns]


def read_table(
    db: sql.Connection,
    source: Source,
    date_order: timestamps.DateOrder | None,
    scratch: Path,
    wanted: Wanted = list,
) -> RawTable:
    """Read and check every file of a source, and create a view of their rows.

    The view reads from copies in `scratch`. Feature columns are located but not read yet.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch))
    features: dict[str, str] = {}
    headers: set[str] = set()
    copies, feature_columns = [], []
    schema = source.schema
    extensions = (FORMATS | RASA_FORMATS if schema.has_text else FORMATS).keys()
    files = [
        file
        for each in source.locations
        for file in find_files(each, extensions, folder, without(source.without, each, wanted))
    ]
    for number, file in enumerate(files):
        (own_folder := folder / str(number)).mkdir()
        with explained(file):
            if not (opened := open_file(db, file, schema, own_folder)):
                continue
            positions, before = schema.match(opened.header, file.name), number * ROWS_PER_FILE
            _copy_as_text(db, file, opened, schema, positions, before, own_folder / "rows.parquet")
            file.check_unchanged()
        copies.append(sql.file_literal(own_folder / "rows.parquet"))
        headers.update(map(column_key, opened.header))
        if places := _features_in(positions):
            features |= {key: opened.header[at].strip() for key, at in places.items()}
            feature_columns.append(_feature_columns(file, opened, schema, places, before + 1))
    if not copies:
        if all(file.format == "rasa" for file in files):
            raise Refusal(f"{source.name} has no examples under `nlu`. Give Rasa's NLU file.")
        raise Refusal(f"{source.name} is empty: it has no header and no rows. Export it again.")

    rows = f"read_parquet([{', '.join(copies)}], union_by_name = true, hive_partitioning = false)"
    instant = timestamps.parse_expression(db, rows, date_order)
    view, dated = f"rows_{folder.name}", folder / "dated.parquet"  # so each time is parsed once
    if normalized := [f"{text} AS {column}" for column, text in schema.rules.normalized.items()]:
        rows = f"(SELECT * REPLACE ({', '.join(normalized)}) FROM {rows})"
    if added := [f"{text} AS {column}" for column, text in schema.rules.added.items()]:
        rows = f"(SELECT *, {', '.join(added)} FROM {rows})"
    db.execute(
        f"""COPY (SELECT *, timestamp::DATE AS day
                  FROM (SELECT *, coalesce(instant, {instant}) AS timestamp FROM {rows}))
            TO {sql.literal(dated)} (FORMAT parquet);
            CREATE VIEW {view} AS FROM {sql.parquet(dated)}"""
    )
    _refuse_bad_times(db, view, may_be_undated=schema.may_be_undated)
    rounded_ids = {column: _ROUNDED_ID for column in schema.columns if column.endswith("_id")}
    _refuse_bad_cells(db, view, {**rounded_ids, **schema.rules.checks})
    named = dict(sorted(features.items()))
    return RawTable(schema, view, files, feature_columns, named, frozenset(headers))


def _features_in(positions: dict[str, int]) -> dict[str, int]:
    features = {name: at for name, at in positions.items() if name.startswith(FEATURE_PREFIX)}
    return {name.removeprefix(FEATURE_PREFIX): at for name, at in features.items()}


def _feature_columns(
    file: SourceFile, opened: OpenFile, schema: TableSchema, places: dict[str, int], first: int
) -> FeatureColumns:
    as_typed = {key for key, at in places.items() if opened.types[at] == "VARCHAR"}
    texts = {
        key: f"c{at}" if key in as_typed else cells.as_text(f"c{at}", opened.types[at])
        for key, at in places.items()
    }
    maybe_numbers = frozenset(key for key in as_typed if schema.kind(key) in ("auto", "numeric"))
    return FeatureColumns(file, opened.relation, texts, maybe_numbers, first, opened.continental)


def _copy_as_text(
    db: sql.Connection,
    file: SourceFile,
    opened: OpenFile,
    schema: TableSchema,
    positions: dict[str, int],
    places_before: int,
    copy: Path,
) -> None:
    """Copy the schema's own columns to a Parquet file as text, without the blank rows."""
    types = opened.types
    ours = {column: positions[column] for column in schema.columns if column in positions}
    texts = dict.fromkeys(schema.columns, "NULL::VARCHAR")
    texts |= {column: _own_text(column, f"c{at}", types[at]) for column, at in ours.items()}
    time = ours.get("timestamp")
    if typed_time := time is not None and types[time].startswith(("TIMESTAMP", "DATE")):
        texts["timestamp"] = "NULL::VARCHAR"
    lengths = ", ".join(f"strlen({sql.identifier(column)})" for column in texts)

    def write(telling: Iterable[int]) -> int:
        blank_rows, longest = sql.one_row(
            db,
            f"""CREATE OR REPLACE TEMP TABLE file_rows AS
                SELECT {", ".join(f"{text} AS {sql.identifier(c)}" for c, text in texts.items())},
                       {f"c{time}" if typed_time else "NULL"}::TIMESTAMPTZ AS instant,
                       {_is_blank(file, schema, types[: opened.own_columns], telling)} AS blank,
                       {places_before} + row_number() OVER () AS row_order
                FROM {opened.relation};
                SELECT count(*) FILTER (blank), max(greatest({lengths})) FROM file_rows""",
        )
        if (longest or 0) > limits.MAX_TEXT_BYTES:
            raise limits.too_long(file.name, "cell")
        return blank_rows

    if write(ours.values()) and len(ours) < len(positions):  # a blank row may still hold features
        write(positions.values())
    db.execute(
        f"""COPY (SELECT * EXCLUDE (timestamp, blank), timestamp AS time_text,
                         {sql.literal(file.name)} AS file
                  FROM file_rows WHERE NOT blank)
            TO {sql.literal(copy)} (FORMAT parquet);
            DROP TABLE file_rows"""
    )


def _own_text(column: str, cell: str, sql_type: str) -> str:
    text = cells.as_text(cell, sql_type)
    if column == "timestamp":
        return timestamps.with_decimal_point(text)
    if column.endswith("_id") and (
        exact := _EXACT_UP_TO.get(sql_type)
    ):  # so _ROUNDED_ID catches it
        text = f"if(abs({cell}) >= {exact} AND isfinite({cell}), printf('%e', {cell}), {text})"
    return text if column == "text" else cells.as_name(text)


def _is_blank(file: SourceFile, schema: TableSchema, types: list[str], read: Iterable[int]) -> str:
    """Return SQL that is true for a blank row. A turn with no text counts if any cell is filled."""
    if schema.has_text and len(types) == 1:
        return "c0 IS NULL" if file.format == "csv" else "false"
    telling = range(len(types)) if schema.has_text else [at for at in read if at < len(types)]
    return f"coalesce({', '.join(cells.as_text(f'c{at}', types[at]) for at in telling)}) IS NULL"


def _first_bad(
    db: sql.Connection, view: str, column: str, is_bad: str
) -> tuple[str, str, str] | None:
    """Return the first bad cell's location, its text, and a sentence that counts the others."""
    count, first = sql.one_row(
        db,
        f"""SELECT count(*), arg_min((file, row_order % {ROWS_PER_FILE}, {column}), row_order)
            FROM {view} WHERE {is_bad}""",
    )
    if not count:
        return None
    file, row, text = first
    others = f" The same goes for {count - 1:,} more." if count > 1 else ""
    return f"Row {row:,} of {file}", (text or "")[:60], others


def _refuse_bad_times(db: sql.Connection, view: str, *, may_be_undated: bool) -> None:
    is_bad = """(timestamp IS NULL OR NOT isfinite(timestamp)
                 OR day NOT BETWEEN '1900-01-01' AND '9000-01-01')"""
    if may_be_undated:  # a file may have no times at all, but not lack just some
        is_bad += (
            f" AND file IN (SELECT file FROM {view} WHERE time_text NOTNULL OR instant NOTNULL)"
        )
    if found := _first_bad(db, view, "time_text", is_bad):
        where, text, others = found
        problem = f"the timestamp '{text}', which is not a time" if text else "no timestamp"
        raise Refusal(
            f"{where} has {problem}.{others} "
            "Write times such as 2026-05-22 14:30:00, or remove those rows."
        )


def _refuse_bad_cells(db: sql.Connection, view: str, problems: dict[str, CellCheck]) -> None:
    for column, (is_bad, remedy) in problems.items():
        if found := _first_bad(db, view, column, is_bad.replace("CELL", column)):
            where, text, others = found
            raise Refusal(f"{where} has the {column} '{text}'.{others} {remedy}.")
