"""The point-in-time join: what each user did strictly before each of their requests."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data import sql
from askahead.data.snapshot import Rows, Table

SERVED_TRACE = "(served) "
"""Before a request's id, it is the owner of the events that the request was sent with."""


@dataclass(frozen=True)
class UserHistory:
    items: pa.Array
    """Sorted by user, then by time. Ties keep the order of the files."""
    times: NDArray[np.int64]
    spans: NDArray[np.int64]
    """For each request, the [start, stop) of the items that came before it."""


def history_before(requests: Table, rows: Rows, source: Table | None, column: str) -> UserHistory:
    if source is None:
        no_spans = np.zeros((len(rows), 2), np.int64)
        return UserHistory(pa.array([], pa.string()), np.empty(0, np.int64), no_spans)
    with sql.connect() as db:
        asked = {
            name: requests.column(name, rows) for name in ("user_id", "timestamp", "request_id")
        }
        db.register("requests", pa.table({**asked, "n": rows}))
        db.execute(
            f"""CREATE TEMP TABLE asked AS
                SELECT coalesce(own.user_id, requests.user_id) AS user_id, timestamp, n
                FROM requests
                LEFT JOIN (SELECT DISTINCT user_id FROM {sql.parquet(source.path)}) AS own
                    ON own.user_id = '{SERVED_TRACE}' || request_id"""
        )
        db.execute(
            f"""CREATE TEMP TABLE items AS
                SELECT user_id, known_at AS timestamp, {column} AS item,
                       row_number() OVER (ORDER BY user_id, known_at, row_order) AS stop
                FROM {sql.parquet(source.path)} AS source
                SEMI JOIN (SELECT user_id, max(timestamp) AS last FROM asked GROUP BY 1) AS users
                    ON source.user_id = users.user_id AND source.known_at < users.last
                WHERE {column} IS NOT NULL"""
        )
        spans = db.execute(
            """SELECT coalesce(start, 0) AS start, coalesce(stop, 0) AS stop
               FROM asked ASOF LEFT JOIN (
                   SELECT user_id, timestamp, max(stop) AS stop,
                          min(min(stop)) OVER (PARTITION BY user_id) - 1 AS start
                   FROM items GROUP BY user_id, timestamp) AS moments
               ON asked.user_id = moments.user_id AND asked.timestamp > moments.timestamp
               ORDER BY n"""
        ).fetchnumpy()
        items = db.sql(
            "SELECT item, epoch_us(timestamp) AS time FROM items ORDER BY stop"
        ).to_arrow_table()
    return UserHistory(
        items["item"].combine_chunks(),
        items["time"].to_numpy(),
        np.column_stack([spans["start"], spans["stop"]]),
    )
