"""What each request's user did before it.

A row of the spec's own table gets a point-in-time join with the spec's own tables. A request in
the server's log gets what it was sent with, which is what the live model saw. The log is never
anyone's history, so a request that both have cannot become its own past.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data import sql
from askahead.data.snapshot import FIRST_LOGGED_ROW, SENT_FILE, Rows, Snapshot, Table
from askahead.tasks.suggest.queries import SuggestQuery, Timeline

_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class UserHistory:
    items: pa.Array
    """Each request's items lie together, oldest first. Ties keep the order of the files."""
    times: NDArray[np.int64]
    spans: NDArray[np.int64]
    """For each request, the [start, stop) of the items that came before it."""


class Histories(NamedTuple):
    events: UserHistory
    intents: UserHistory
    asked: NDArray[np.int64]
    """The time of each request by its client's clock, which may be ahead of the table's."""


def histories(requests: Table, rows: Rows, snapshot: Snapshot) -> Histories:
    is_logged, asked = requests.is_logged[rows], requests.times[rows]
    own, order = rows[~is_logged], [np.flatnonzero(~is_logged)]
    events = [history_before(requests, own, snapshot.tables.get("events"), "event")]
    intents = [history_before(requests, own, snapshot.examples, "intent")]
    if not is_logged.any():
        return Histories(events[0], intents[0], asked)
    zone = ZoneInfo(snapshot.info.timezone)
    with sql.connect() as db:
        row_orders = requests.column("row_order", rows[is_logged])
        db.register("wanted", pa.table({"row_order": row_orders, "n": np.flatnonzero(is_logged)}))
        sent = sql.parquet(snapshot.folder / SENT_FILE)
        found = db.sql(f"SELECT n, sent FROM wanted LEFT JOIN {sent} USING (row_order)")
        for batch in found.to_arrow_reader(_ROWS_AT_ONCE):
            order.append(batch["n"].to_numpy())
            logged_at = asked[order[-1]]
            queries = [SuggestQuery.model_validate_json(t or "{}") for t in batch["sent"].tolist()]
            times = [q.time(zone, at) for q, at in zip(queries, logged_at.tolist(), strict=True)]
            asked[order[-1]] = times
            timelines = [
                query.timelines(zone, at) for query, at in zip(queries, times, strict=True)
            ]
            for parts, each in zip((events, intents), zip(*timelines, strict=True), strict=True):
                parts.append(_as_sent(each, shifts=logged_at - times))
    in_order = np.concatenate(order).argsort()
    return Histories(_together(events, in_order), _together(intents, in_order), asked)


def _as_sent(timelines: tuple[Timeline, ...], shifts: NDArray[np.int64]) -> UserHistory:
    """`shifts` moves each request's times from its client's clock to the table's."""
    sizes, items = np.array(list(map(len, timelines))), list(itertools.chain(*timelines))
    times = np.array([time for time, _ in items], np.int64) + shifts.repeat(sizes)
    names = pa.array([name for _, name in items], pa.string())
    return UserHistory(names, times, np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()]))


def _together(parts: list[UserHistory], in_order: NDArray[np.intp]) -> UserHistory:
    firsts = itertools.accumulate((len(part.times) for part in parts), initial=0)
    return UserHistory(
        pa.concat_arrays([part.items.cast(pa.large_string()) for part in parts]),
        np.concatenate([part.times for part in parts]),
        np.concatenate([part.spans + at for part, at in zip(parts, firsts, strict=False)])[
            in_order
        ],
    )


def history_before(requests: Table, rows: Rows, source: Table | None, column: str) -> UserHistory:
    """Join each request with its user's strictly earlier values of `column` in `source`."""
    if source is None or not len(rows):
        no_spans = np.zeros((len(rows), 2), np.int64)
        return UserHistory(pa.array([], pa.string()), np.empty(0, np.int64), no_spans)
    with sql.connect() as db:
        asked = {name: requests.column(name, rows) for name in ("user_id", "timestamp")}
        db.register("asked", pa.table({**asked, "n": rows}))
        db.execute(
            f"""CREATE TEMP TABLE items AS
                SELECT user_id, known_at AS timestamp, {column} AS item,
                       row_number() OVER (ORDER BY user_id, known_at, row_order) AS stop
                FROM {sql.parquet(source.path)} AS source
                SEMI JOIN (SELECT user_id, max(timestamp) AS last FROM asked GROUP BY 1) AS users
                    ON source.user_id = users.user_id AND source.known_at < users.last
                WHERE {column} IS NOT NULL AND row_order < {FIRST_LOGGED_ROW}"""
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
