"""What each request's user did before it.

A request in the server's log gets what the live model saw: what it was sent with, or what the
server looked up. Any other row gets a point-in-time join with the spec's tables and the database.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic_core import from_json

from askahead.data import sql
from askahead.data.snapshot import (
    EVENTS,
    FIRST_LOGGED_ROW,
    POSTED_FILE,
    SENT_FILE,
    Rows,
    Snapshot,
    Table,
    copies_file,
)
from askahead.records.traffic import LOOKED_UP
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
    events = [history_before(requests, own, snapshot, "event")]
    intents = [history_before(requests, own, snapshot, "intent")]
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
            queries = list(map(_logged_query, batch["sent"].tolist()))
            times = [q.time(zone, at) for q, at in zip(queries, logged_at.tolist(), strict=True)]
            asked[order[-1]] = times
            timelines = [
                query.timelines(zone, at, snapshot.info.intent_changes)
                for query, at in zip(queries, times, strict=True)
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


def _logged_query(sent: str | None) -> SuggestQuery:
    body = from_json(sent or "{}")
    looked_up = body.pop(LOOKED_UP, {})
    return SuggestQuery.model_validate(body).with_history(looked_up)


def items_in(snapshot: Snapshot, column: str) -> str:
    """SQL for every `event`, or every `intent`, that can be part of a history.

    An item `is_shared` if the export does not say whose shop it is in. It then has the `shop_id` of
    its copy in the server's database, if any.
    """
    name, folder = EVENTS if column == "event" else next(iter(snapshot.tables)), snapshot.folder
    files = [snapshot.tables[name].path] if name in snapshot.tables else []
    files += [path] if name == EVENTS and (path := folder / POSTED_FILE).exists() else []
    fields = "user_id, shop_id, timestamp, known_at, row_order"
    parts = [f"SELECT {fields}, {column} AS item FROM {sql.parquet(file)}" for file in files]
    none = f"SELECT {fields}, intent AS item FROM {sql.parquet(snapshot.examples.path)} LIMIT 0"
    return f"""
        SELECT rows.* REPLACE (coalesce(rows.shop_id, copies.shop_id) AS shop_id),
               rows.shop_id IS NULL AND row_order < {FIRST_LOGGED_ROW} AS is_shared,
               tag, has_logged_label
        FROM ({" UNION ALL ".join(parts) or none}) AS rows
        LEFT JOIN {_copies(snapshot, name)} AS copies USING (row_order) WHERE item IS NOT NULL"""


def _copies(snapshot: Snapshot, table: str) -> str:
    if (path := snapshot.folder / copies_file(table)).exists():
        return sql.parquet(path)
    return "(SELECT 0 AS row_order, 0 AS tag, '' AS shop_id, false AS has_logged_label LIMIT 0)"


def history_before(requests: Table, rows: Rows, snapshot: Snapshot, column: str) -> UserHistory:
    """Join each request with its user's strictly earlier values of `column`.

    A request reads the items of its own shop. Where it or a shared item names no shop, it reads
    that item too.
    """
    if not len(rows):
        no_spans = np.zeros((0, 2), np.int64)
        return UserHistory(pa.array([], pa.string()), np.empty(0, np.int64), no_spans)
    with sql.connect() as db:
        asked = {name: requests.column(name, rows) for name in ("user_id", "shop_id", "timestamp")}
        db.register("given", pa.table({**asked, "n": rows}))
        db.execute(f"CREATE VIEW source AS {items_in(snapshot, column)}")
        # A reader is all the requests that see the same items. Shops with none of their own are ''.
        db.execute(
            f"""CREATE TEMP TABLE asked AS
                SELECT n, timestamp, user_id, shop, reads_log,
                       dense_rank() OVER (ORDER BY user_id, shop, reads_log) AS reader
                FROM (SELECT given.*, {_reads_log(snapshot, column)} AS reads_log,
                             if(given.shop_id IS NULL, NULL, coalesce(shops.shop_id, '')) AS shop
                      FROM given LEFT JOIN (
                          SELECT DISTINCT user_id, shop_id FROM source WHERE shop_id IS NOT NULL
                      ) AS shops USING (user_id, shop_id));
                CREATE TEMP TABLE readers AS
                SELECT reader, user_id, shop, reads_log, max(timestamp) AS last
                FROM asked GROUP BY ALL"""
        )
        readable = f"""SELECT reader, known_at, row_order, item FROM source JOIN readers
                       ON source.user_id = readers.user_id AND known_at < last
                       AND (reads_log OR row_order < {FIRST_LOGGED_ROW})"""
        db.execute(
            f"""CREATE TEMP TABLE items AS
                SELECT reader, known_at AS timestamp, item,
                       row_number() OVER (ORDER BY reader, known_at, row_order) AS stop
                FROM ({readable} AND shop_id IS NOT DISTINCT FROM shop
                      UNION ALL
                      {readable} AND is_shared AND (shop_id IS NULL) = (shop IS NOT NULL))"""
        )
        spans = db.execute(
            """SELECT coalesce(start, 0) AS start, coalesce(stop, 0) AS stop
               FROM asked ASOF LEFT JOIN (
                   SELECT reader, timestamp, max(stop) AS stop,
                          min(min(stop)) OVER (PARTITION BY reader) - 1 AS start
                   FROM items GROUP BY reader, timestamp) AS moments
               ON asked.reader = moments.reader AND asked.timestamp > moments.timestamp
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


def _reads_log(snapshot: Snapshot, column: str) -> str:
    """SQL that is false for a row of the export whose copy in the log was not found.

    The copy may be there all the same, under an earlier time, and would give the label away.
    """
    name = next(iter(snapshot.tables))
    if column != "intent" or not (snapshot.folder / copies_file(name)).exists():
        return "true"
    return f"""NOT EXISTS (
        FROM {sql.parquet(snapshot.examples.path)} AS own
        ANTI JOIN {_copies(snapshot, name)} USING (row_order)
        WHERE own.user_id = given.user_id AND own.timestamp = given.timestamp
            AND coalesce(own.shop_id = given.shop_id, true))"""
