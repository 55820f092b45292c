"""Joins what the server logged to the spec's own tables."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from askahead.data import sql
from askahead.data.moments import DAY
from askahead.data.reading import RawTable, read_table
from askahead.data.schema import Kind, Source
from askahead.task import Task

_AFTER_EVERY_FILE = 2**62


def with_served(
    db: sql.Connection, task: Task, tables: list[RawTable], date: dt.date | None, scratch: Path
) -> list[RawTable]:
    """A request or conversation that the spec's own table also has is taken from there alone."""
    spec = task.spec
    if not spec.serving.learn or not spec.has_database:
        return tables
    from askahead.database.connection import Database
    from askahead.database.log import Log

    log = Log(Database(spec.database), spec.name)
    # A day to spare at each end, since days begin in the spec's time zone.
    last = ((date - dt.date(1970, 1, 1)).days + 2) * DAY if date else log.newest_time() or 0
    traffic = log.traffic(last - (spec.training.window_days + 3) * DAY, last)
    id_column = tables[0].schema.identity[0]
    own = db.execute(f"SELECT DISTINCT {id_column} FROM {tables[0].view}").fetchall()
    served = task.served_tables(traffic, {id_ for (id_,) in own if id_})
    log.database.close()

    joined = []
    for table in tables:
        rows = served.get(table.schema.name)
        if rows:
            pq.write_table(rows, path := scratch / f"served {table.schema.name}.parquet")
            # As they were sent: no client's "1,234" may stop the night as an ambiguous number.
            kinds: dict[str, Kind] = dict.fromkeys(rows.column_names, "categorical")
            source = Source(replace(table.schema, renamed={}, kinds=kinds), [str(path)])
            table = _union(db, table, read_table(db, source, None, scratch))
        joined.append(table)
    return joined


def _union(db: sql.Connection, own: RawTable, served: RawTable) -> RawTable:
    view = f"{own.view}_and_served"
    db.execute(
        f"""CREATE VIEW {view} AS FROM {own.view} UNION ALL BY NAME
            SELECT * REPLACE (place + {_AFTER_EVERY_FILE} AS place) FROM {served.view}"""
    )
    features = dict(sorted((served.features | own.features).items()))
    return RawTable(own.schema, view, features, own.headers | served.headers)
