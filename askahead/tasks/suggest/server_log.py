"""From the server's log to rows of the requests and events tables."""

import zoneinfo
from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa

from askahead.data.schema import TableSchema, column_key
from askahead.records.traffic import CLIENTS_ID, LoggedRequest
from askahead.tasks.suggest.history import SERVED_TRACE
from askahead.tasks.suggest.queries import EVENT_SPACING, SuggestQuery, timed
from askahead.tasks.suggest.spec import SuggestSpec

_MOST_FEATURES = 2_000  # any client can make up names
_TIME = pa.timestamp("us", "UTC")


def logged_tables(
    spec: SuggestSpec, schema: TableSchema, traffic: Iterable[LoggedRequest]
) -> dict[str, pa.Table]:
    """A labelled request brings the events that it was sent with, under its own id."""
    zone, requests, events, cells = zoneinfo.ZoneInfo(spec.timezone), [], [], []
    for logged in traffic:
        query = SuggestQuery.model_validate(logged.query)
        requests.append(
            (logged.request_id, query.user_id, logged.time, logged.label, logged.label_source)
        )
        cells.append(query.cells())
        if logged.label and spec.data.events:
            trace = timed(query.events, logged.time, EVENT_SPACING, zone)
            events += [(SERVED_TRACE + logged.request_id, time, name) for time, name in trace]

    # A feature that bears the name of the label's column would pass for it, or give it away.
    taken = {
        column_key(name) for ours in schema.columns for name in (ours, *schema.spellings(ours))
    }
    taken.add(CLIENTS_ID)
    counts = Counter(key for row in cells for key in row if key not in taken)
    table = _table(requests, ["request_id", "user_id", "timestamp", "intent", "label_source"])
    table = table.append_column(CLIENTS_ID, table["request_id"])
    for key, _ in counts.most_common(_MOST_FEATURES):
        table = table.append_column(key, pa.array([row.get(key) for row in cells], pa.string()))
    return {"requests": table, "events": _table(events, ["user_id", "timestamp", "event"])}


def _table(rows: Sequence[tuple[object, ...]], names: list[str]) -> pa.Table:
    return pa.table(
        {
            name: pa.array([row[at] for row in rows], _TIME if name == "timestamp" else pa.string())
            for at, name in enumerate(names)
        }
    )
