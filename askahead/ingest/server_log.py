"""Joins what the server logged to the spec's own tables."""

import datetime as dt
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from askahead.common.timeutil import DAY
from askahead.data import sql
from askahead.data.schema import Source
from askahead.files.table import RawTable, read_table
from askahead.protocols.task import Task
from askahead.records.traffic import CLIENTS_ID

FIRST_LOGGED_ROW = 2**62
"""Served rows come after those of every file."""

_ROWS_THAT_MAKE_AN_INTENT = 3


def with_server_log(
    db: sql.Connection, task: Task, tables: list[RawTable], date: dt.date | None, scratch: Path
) -> list[RawTable]:
    if not task.spec.serving.learn or not task.spec.has_database:
        return tables
    logged, joined = _read_log(db, task, tables[0], date), []
    for own in tables:
        if not (rows := logged.get(own.schema.name)):
            joined.append(own)
            continue
        path = scratch / f"served {own.schema.name}.parquet"
        pq.write_table(rows, path, compression="none", use_dictionary=False)  # or it could swell
        schema = replace(
            own.schema, renamed={}, as_sent=True, ignored=own.schema.ignored | {CLIENTS_ID}
        )
        served = read_table(db, Source(schema, [str(path)]), None, scratch)
        ours, theirs = (
            _each_once(db, own, served, rows) if own is tables[0] else (own.view, served.view)
        )
        db.execute(
            f"""CREATE VIEW {own.view}_all AS FROM {ours} UNION ALL BY NAME
                SELECT * REPLACE (row_order + {FIRST_LOGGED_ROW} AS row_order) FROM {theirs}"""
        )
        features = dict(sorted((served.features | own.features).items()))
        moved = [
            replace(c, first_row_order=c.first_row_order + FIRST_LOGGED_ROW)
            for c in served.feature_columns
        ]
        joined.append(
            replace(
                own,
                view=f"{own.view}_all",
                feature_columns=own.feature_columns + moved,
                features=features,
                headers=own.headers | served.headers,
            )
        )
    return joined


def _read_log(
    db: sql.Connection, task: Task, own: RawTable, date: dt.date | None
) -> dict[str, pa.Table]:
    from askahead.database.connection import Database
    from askahead.database.log import Log

    spec, epoch = task.spec, dt.date(1970, 1, 1)
    (newest,) = sql.one_row(db, f"SELECT max(day) FROM {own.view}")
    earliest_date = date or min(newest or spec.yesterday, spec.yesterday)
    # With a day to spare at each end, since days begin in the spec's time zone.
    first = ((earliest_date - epoch).days - spec.training.window_days - 1) * DAY
    last = (((date or dt.date.max) - epoch).days + 2) * DAY
    with closing(Database(spec.database)) as database:
        return task.logged_tables(Log(database, spec.name).traffic(first, last))


def _each_once(
    db: sql.Connection, own: RawTable, served: RawTable, rows: pa.Table
) -> tuple[str, str]:
    """What both tables have is taken from the spec's own, with the log's label where it has none.

    Shops number their chats alike, so a turn's twin must also have its text and its day.
    """
    id_, text = own.schema.identity[0], "text" if own.schema.has_text else "NULL"
    same_day = "abs(own.day - served.day) <= 1" if own.schema.has_text else "true"
    db.register("clients", pa.table({"id": rows[CLIENTS_ID], "row_order": range(1, len(rows) + 1)}))

    def numbered(table: str, known_as: str) -> str:
        return f"""(SELECT row_order, day, intent, label_source, {id_} AS own_id, {known_as} AS id,
                           {text} AS said, row_number() OVER (
                               PARTITION BY {id_}, {text} ORDER BY row_order) AS occurrence
                    FROM {table})"""

    # What a user typed is no intent until others have typed it too: it may be anything.
    db.execute(
        f"""CREATE TEMP VIEW vetted AS SELECT * REPLACE (if(
                label_source = 'user'
                AND intent NOT IN (SELECT intent FROM {own.view} WHERE intent IS NOT NULL)
                AND count(*) OVER (PARTITION BY intent) < {_ROWS_THAT_MAKE_AN_INTENT},
                NULL, intent) AS intent)
            FROM {served.view}"""
    )
    db.execute(
        f"""CREATE TEMP TABLE twins AS
            SELECT own.row_order, served.own_id AS served_id, served.intent AS label,
                   served.label_source AS source
            FROM {numbered(own.view, id_)} AS own
            JOIN {numbered("vetted JOIN clients USING (row_order)", "id")} AS served
                ON own.id = served.id AND own.said IS NOT DISTINCT FROM served.said
                AND own.occurrence = served.occurrence AND {same_day}
            QUALIFY row_number() OVER (PARTITION BY own.row_order ORDER BY served.row_order) = 1"""
    )
    return (
        f"""(SELECT own.* REPLACE (coalesce(intent, label) AS intent,
                                   if(intent IS NULL, source, label_source) AS label_source)
             FROM {own.view} AS own LEFT JOIN twins USING (row_order))""",
        f"(FROM vetted WHERE {id_} NOT IN (SELECT served_id FROM twins))",
    )
