"""From the spec's data to a snapshot."""

import datetime as dt
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from askahead.common.timeutil import KNOWN_AT_SQL
from askahead.data import sql
from askahead.data.schema import Source
from askahead.data.snapshot import INFO_FILE, MAX_LABEL_LAG, Snapshot, SnapshotInfo, Table
from askahead.data.sparse_features import write_features
from askahead.errors import Refusal
from askahead.files.features import Block, in_row_order, read_blocks, row_hashes
from askahead.files.table import ROWS_PER_FILE, RawTable, read_table
from askahead.ingest.file_index import FileIndex
from askahead.ingest.server_log import FIRST_LOGGED_ROW, with_server_log
from askahead.protocols.task import Task

_DAYS_COUNTED = 35  # enough to tell what each day of the week usually brings
_STRAY_ROWS = 10
_STRAY_AFTER = dt.timedelta(7)


def ingest(
    task: Task, date: dt.date | None, folder: Path, file_index: FileIndex | None = None
) -> Snapshot:
    """Copy what a night needs, up to the end of `date` (None: the newest day in the data)."""
    spec, file_index = task.spec, file_index or FileIndex()
    history = dt.timedelta(spec.longest_window_days + task.history_days)
    oldest = date - history - dt.timedelta(_DAYS_COUNTED) if date else dt.date.min
    wanted = partial(file_index.since, oldest)
    with _workspace(spec.timezone) as (db, scratch):
        tables = [read_table(db, each, spec.date_order, scratch, wanted) for each in task.sources]
        for table in tables:
            _note_days(db, table, file_index)
        tables = with_server_log(db, task, tables, date, scratch)
        days = _count_days(db, tables[0], date, task.examples.name)
        date = date or _latest(days, spec.yesterday)
        with_features = (_last_day(days, date) or date) - dt.timedelta(
            spec.longest_window_days + MAX_LABEL_LAG
        )
        blocks = _read_features(db, tables[0], _between(with_features, date), scratch)
        return _write_snapshot(db, tables, blocks, date - history, date, days, folder)


def ingest_for_queries(
    task: Task, location: str, folder: Path, *, labelled: bool
) -> tuple[Table, Snapshot]:
    """The rows to be scored, and the spec's data that came before the last of them.

    The table is in time order like any other; its `row_order` column gives the order in the input.
    """
    spec = task.spec
    schema = task.examples.schema
    schema = schema.without_requiring(*schema.identity, *([] if labelled else ["intent"]))
    with _workspace(spec.timezone) as (db, scratch):
        queries = read_table(db, Source(schema, [location]), spec.date_order, scratch)
        count, last = sql.one_row(db, f"SELECT count(*), max(day) FROM {queries.view}")
        if not count:
            raise Refusal(f"{location} has a header but no rows. Give a file with rows to score.")
        folder.mkdir(parents=True, exist_ok=True)
        _write_table(db, queries, "true", folder / "queries.parquet")
        _write_features(
            queries, _read_features(db, queries, "true", scratch), folder / "queries.parquet"
        )
        history = task.sources if task.history_days else []
        tables = [
            read_table(db, Source(replace(each, has_features=False), at), spec.date_order, scratch)
            for each, at in history
        ]
        snapshot = Snapshot(folder)
        if tables:
            _write_snapshot(db, tables, [], dt.date.min, last, [], folder)
        return Table(folder / "queries.parquet"), snapshot


@contextmanager
def _workspace(timezone: str) -> Iterator[tuple[sql.Connection, Path]]:
    with tempfile.TemporaryDirectory(prefix="askahead-") as scratch, sql.connect(timezone) as db:
        yield db, Path(scratch)


def _note_days(db: sql.Connection, table: RawTable, file_index: FileIndex) -> None:
    ends = db.execute(f"SELECT file, max(day) FROM {table.view} GROUP BY 1").fetchall()
    files = {file.name: file for file in table.files}
    for name, last_day in ends:
        file_index.note(files[name], last_day or dt.date.max)


def _between(first: dt.date, last: dt.date) -> str:
    return f"(day IS NULL OR day BETWEEN '{first}' AND '{last}')"


def _read_features(db: sql.Connection, table: RawTable, where: str, scratch: Path) -> list[Block]:
    """Of the files that have such a row."""
    found = db.execute(f"SELECT DISTINCT file FROM {table.view} WHERE {where}").fetchall()
    needed = [each for each in table.feature_columns if (each.file.name,) in found]
    return [block for columns in needed for block in read_blocks(db, columns, scratch)]


def _write_features(table: RawTable, blocks: list[Block], rows: Path) -> None:
    written = Table(rows)
    places = written.column("row_order").to_numpy()
    write_features(written.features_path, in_row_order(blocks, list(table.features), places))


class _Day(NamedTuple):
    date: dt.date | None
    """None for the undated rows."""
    own: int
    served: int
    served_labelled: int


def _count_days(
    db: sql.Connection, table: RawTable, date: dt.date | None, location: str
) -> list[_Day]:
    counts = f"""SELECT day, count(*) FILTER (row_order < {FIRST_LOGGED_ROW}),
                        count(*) FILTER (row_order >= {FIRST_LOGGED_ROW}),
                        count(intent) FILTER (row_order >= {FIRST_LOGGED_ROW})
                 FROM {table.view} GROUP BY 1 ORDER BY 1 NULLS FIRST"""
    days = list(itertools.starmap(_Day, db.execute(counts).fetchall()))
    if not days:
        raise Refusal(f"{location} has a header but no rows. Check the export that writes it.")
    if date and days[0].date and date < days[0].date:
        raise Refusal(
            f"{date} is before the first row of {location}, which is from {days[0].date}. "
            f"Choose a date up to {days[-1].date}, or `--date latest`."
        )
    return days


def _latest(days: list[_Day], yesterday: dt.date) -> dt.date:
    """Someone trying the server out must not carry it away from the data."""
    counts = [
        (day.date, rows) for day in days if day.date and (rows := day.own + day.served_labelled)
    ]
    if any(day.date and day.own for day in days):
        return _latest_real_day(counts)
    return max([yesterday, *(date for date, _ in counts)])


def _delivered(days: list[_Day], date: dt.date) -> dict[dt.date, int]:
    """The spec's own rows. The server's stand in for the day's, if they are real traffic."""
    delivered = {day.date: day.own for day in days if day.date and day.date <= date and day.own}
    for day in days:
        if day.date == date and (day.served_labelled or day.served >= _STRAY_ROWS):
            delivered[date] = day.own + day.served
    return dict(list(delivered.items())[-_DAYS_COUNTED:])


def _last_day(days: list[_Day], until: dt.date) -> dt.date | None:
    return max((day.date for day in days if day.date and day.date <= until), default=None)


def _latest_real_day(counts: list[tuple[dt.date, int]]) -> dt.date:
    """A model dated by a mistyped year would keep out every night until then."""
    for (day, rows), (day_before, _) in itertools.pairwise(reversed(counts)):
        if rows >= _STRAY_ROWS or day - day_before <= _STRAY_AFTER:
            return day
    return counts[0][0]


def _write_snapshot(
    db: sql.Connection,
    tables: list[RawTable],
    blocks: list[Block],
    first: dt.date,
    last: dt.date,
    days: list[_Day],
    folder: Path,
) -> Snapshot:
    folder.mkdir(parents=True, exist_ok=True)
    in_window = _between(first, last)
    rows, duplicates = {}, 0
    for table in tables:
        holds_labels, path = table is tables[0], folder / f"{table.schema.name}.parquet"
        duplicates += _find_repeats(db, table, blocks if holds_labels else [], in_window)
        keep = f"{in_window} AND row_order NOT IN (FROM repeats)"
        rows[table.schema.name] = _write_table(db, table, keep, path, in_order=holds_labels)
        if table.features:
            _write_features(table, blocks, path)
    SnapshotInfo(
        date=last,
        rows=rows,
        duplicates=duplicates,
        features=tables[0].features,
        headers=sorted(tables[0].headers),
        last_day=_last_day(days, last),
        rows_by_day=_delivered(days, last),
    ).save(folder / INFO_FILE)
    return Snapshot(folder)


def _find_repeats(db: sql.Connection, table: RawTable, blocks: list[Block], where: str) -> int:
    """List in `repeats` the rows that were delivered before.

    Without an id, equal rows in one file are separate happenings, such as two clicks in a second.
    Only another file can repeat them.
    """
    has_id = " AND ".join(f"{column} IS NOT NULL" for column in table.schema.identity) or "false"
    db.register("hashes", row_hashes(blocks))
    (count,) = sql.one_row(
        db,
        f"""CREATE OR REPLACE TEMP TABLE repeats AS
            WITH rows AS MATERIALIZED (
                SELECT row_order, {has_id} AS has_id, epoch_us(timestamp) AS time,
                       hash({", ".join(table.columns)}, coalesce(features, 0)) AS content
                FROM {table.view} LEFT JOIN hashes USING (row_order) WHERE {where})
            SELECT row_order FROM (
                SELECT *, if(has_id, 1, row_number() OVER (
                    PARTITION BY row_order // {ROWS_PER_FILE}, time, content
                    ORDER BY row_order)) AS nth
                FROM rows SEMI JOIN (SELECT content FROM rows GROUP BY 1 HAVING count(*) > 1)
                    USING (content))
            QUALIFY row_number() OVER (PARTITION BY time, content, nth ORDER BY row_order) > 1""",
    )
    return count


def _write_table(
    db: sql.Connection, table: RawTable, where: str, path: Path, *, in_order: bool = True
) -> int:
    rules = table.schema.rules
    columns = [sql.identifier(name) for name in table.schema.columns if name not in rules.derived]
    columns += [f"{text} AS {name}" for name, text in rules.derived.items()]
    order = f"ORDER BY timestamp NULLS FIRST, {rules.tie_break}" if in_order else ""
    (count,) = sql.one_row(
        db,
        f"""COPY (SELECT {", ".join(columns)}, day, row_order, {KNOWN_AT_SQL} AS known_at
                  FROM {table.view} WHERE {where} {order})
            TO {sql.literal(path)} (FORMAT parquet)""",
    )
    return count
