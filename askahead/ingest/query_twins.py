"""Keeps a row that is to be scored from finding its own label in the server's log."""

from dataclasses import replace

from askahead.data import sql
from askahead.data.snapshot import FIRST_LOGGED_ROW
from askahead.files.table import RawTable
from askahead.protocols.task import Task


def with_twins_moved(
    db: sql.Connection, task: Task, examples: RawTable, logged: str, queries: str
) -> RawTable:
    """Give the logged copy of each query that query's time, if it has an earlier one.

    It is then no longer the query's past, but still that of later ones. A user may well ask again
    within the hour, so a copy must share the query's id or its label. Call this after `join_log`.
    """
    same = "USING (user_id, timestamp)"
    unmatched = f"SELECT row_order FROM {examples.view} WHERE row_order >= {FIRST_LOGGED_ROW}"
    pairs = task.traffic.twins(
        db,
        f"(FROM {queries} ANTI JOIN {examples.view} {same})",
        f"(FROM {logged} ANTI JOIN {queries} {same} WHERE row_order IN ({unmatched}))",
    )
    db.register("query_twins", pairs)
    db.execute(
        f"""CREATE TEMP TABLE moved AS
                SELECT dropped AS row_order, max(query.timestamp) AS later
                FROM query_twins JOIN {queries} AS query ON query.row_order = kept
                JOIN {logged} AS copy ON copy.row_order = dropped
                WHERE query.request_id = copy.request_id OR query.intent = copy.intent GROUP BY 1;
            CREATE VIEW moved_rows AS
                SELECT rows.* REPLACE (greatest(timestamp, later) AS timestamp,
                                       greatest(day, later::DATE) AS day)
                FROM {examples.view} AS rows LEFT JOIN moved USING (row_order)"""
    )
    return replace(examples, view="moved_rows")
