"""From the spec's data to a snapshot."""

import datetime as dt
import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from askahead.data import sql, turns
from askahead.data.moments import KNOWN_AT_SQL
from askahead.data.reading import RawTable, read_table
from askahead.data.schema import Source
from askahead.data.served import FIRST_PLACE, with_served
from askahead.data.snapshot import INFO_FILE, Snapshot, SnapshotInfo, Table
from askahead.errors import Refusal
from askahead.task import Task

_DAYS_COUNTED = 35  # enough to tell what each day of the week usually brings
_STRAY_ROWS = 10
_STRAY_AFTER = dt.timedelta(7)


def ingest(task: Task, date: dt.date | None, folder: Path) -> Snapshot:
    """Copy what a night needs, up to the end of `date` (None: the newest day in the data)."""
    spec = task.spec
    with _workspace(spec.timezone) as (db, scratch):
        tables = [read_table(db, source, spec.date_order, scratch) for source in task.sources()]
        tables = with_served(db, task, tables, date, scratch)
        days = _count_days(db, tables[0], date, task.sources()[0].name)
        date = date or _latest(days, spec.yesterday)
        first = date - dt.timedelta(task.days_needed)
        return _write_snapshot(db, tables, first, date, days, folder)


def ingest_for_queries(
    task: Task, location: str, folder: Path, *, labelled: bool
) -> tuple[Table, Snapshot]:
    """The rows to be scored, and the spec's data that came before the last of them.

    The table is in time order like any other; its `place` column gives the order in the input.
    """
    spec = task.spec
    schema = task.sources()[0].schema
    schema = schema.without_requiring(*schema.identity, *([] if labelled else ["intent"]))
    with _workspace(spec.timezone) as (db, scratch):
        queries = read_table(db, Source(schema, [location]), spec.date_order, scratch)
        count, last = sql.one_row(db, f"SELECT count(*), max(day) FROM {queries.view}")
        if not count:
            raise Refusal(f"{location} has a header but no rows. Give a file with rows to score.")
        folder.mkdir(parents=True, exist_ok=True)
        _write_table(db, queries, "true", folder / "queries.parquet")
        history = [] if schema.of_turns else task.sources()  # a turn's context is in the input
        tables = [
            read_table(db, Source(replace(each, has_features=False), at), spec.date_order, scratch)
            for each, at in history
        ]
        snapshot = Snapshot(folder)
        if tables:
            _write_snapshot(db, tables, dt.date.min, last, [], folder)
        return Table(folder / "queries.parquet"), snapshot


@contextmanager
def _workspace(timezone: str) -> Iterator[tuple[sql.Connection, Path]]:
    with tempfile.TemporaryDirectory(prefix="askahead-") as scratch, sql.connect(timezone) as db:
        yield db, Path(scratch)


class _Day(NamedTuple):
    date: dt.date | None
    """None for the undated rows."""
    own: int
    served: int
    served_labelled: int


def _count_days(
    db: sql.Connection, table: RawTable, date: dt.date | None, location: str
) -> list[_Day]:
    counts = f"""SELECT day, count(*) FILTER (place < {FIRST_PLACE}),
                        count(*) FILTER (place >= {FIRST_PLACE}),
                        count(intent) FILTER (place >= {FIRST_PLACE})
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


def _latest_real_day(counts: list[tuple[dt.date, int]]) -> dt.date:
    """A model dated by a mistyped year would keep out every night until then."""
    for (day, rows), (day_before, _) in itertools.pairwise(reversed(counts)):
        if rows >= _STRAY_ROWS or day - day_before <= _STRAY_AFTER:
            return day
    return counts[0][0]


def _write_snapshot(
    db: sql.Connection,
    tables: list[RawTable],
    first: dt.date,
    last: dt.date,
    days: list[_Day],
    folder: Path,
) -> Snapshot:
    folder.mkdir(parents=True, exist_ok=True)
    in_window = f"(day IS NULL OR day BETWEEN '{first}' AND '{last}')"
    rows, duplicates = {}, 0
    for table in tables:
        duplicates += _find_repeats(db, table, in_window)
        keep = f"{in_window} AND place NOT IN (FROM repeats)"
        name = table.schema.name
        rows[name] = _write_table(db, table, keep, folder / f"{name}.parquet")
    SnapshotInfo(
        date=last,
        rows=rows,
        duplicates=duplicates,
        features=tables[0].features,
        headers=sorted(tables[0].headers),
        last_day=max((day.date for day in days if day.date and day.date <= last), default=None),
        rows_by_day=_delivered(days, last),
    ).save(folder / INFO_FILE)
    return Snapshot(folder)


def _find_repeats(db: sql.Connection, table: RawTable, where: str) -> int:
    """List in `repeats` the rows that were delivered before.

    Without an id, equal rows in one file are separate happenings, such as two clicks in a second.
    Only another file can repeat them.
    """
    has_id = " AND ".join(f"{column} IS NOT NULL" for column in table.schema.identity) or "false"
    (count,) = sql.one_row(
        db,
        f"""CREATE OR REPLACE TEMP TABLE repeats AS
            SELECT place FROM (
                SELECT *, if(has_id, 1, row_number() OVER (
                    PARTITION BY file, timestamp, content ORDER BY place)) AS occurrence
                FROM (SELECT file, place, timestamp, {has_id} AS has_id,
                             hash({", ".join(table.columns)}) AS content
                      FROM {table.view} WHERE {where}))
            QUALIFY row_number() OVER (
                PARTITION BY timestamp, content, occurrence ORDER BY place) > 1""",
    )
    return count


def _write_table(db: sql.Connection, table: RawTable, where: str, path: Path) -> int:
    """Ties are shuffled, or the holdout of a sorted export with bare dates would be lopsided."""
    columns, ties = table.columns, "hash(place)"
    if table.schema.of_turns:
        columns, ties = turns.snapshot_columns(columns), "unit, place"
    (count,) = sql.one_row(
        db,
        f"""COPY (SELECT {", ".join(columns)}, day, place, {KNOWN_AT_SQL} AS known_at
                  FROM {table.view} WHERE {where} ORDER BY timestamp NULLS FIRST, {ties})
            TO {sql.literal(path)} (FORMAT parquet, ROW_GROUP_SIZE {sql.ROW_GROUP})""",
    )
    return count
