"""Turns the server's log into rows of the requests table, and finds those that an export has."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from askahead.common.document import as_json
from askahead.common.masking import Masker
from askahead.data import sql
from askahead.data.cell_text import CellStyle, masked_values
from askahead.data.matching import nearest_pairs
from askahead.data.schema import TableSchema, column_key
from askahead.data.sparse_features import Cells
from askahead.protocols.queries import masked_name
from askahead.protocols.traffic import LoggedRows, Traffic
from askahead.records.traffic import LOOKED_UP, speaker_of

_NAMES_REMEMBERED = 100_000
_REQUESTS_FOR_A_NEW_FEATURE = 3
_MOST_NEW_FEATURES = 2_000


@dataclass(frozen=True)
class SuggestTraffic(Traffic):
    schema: TableSchema
    masker: Masker
    built_in_intents = ()

    def rows(
        self, batches: Iterable[pa.Table], styles: Mapping[str, CellStyle]
    ) -> Iterator[LoggedRows]:
        mask = functools.lru_cache(_NAMES_REMEMBERED)(lambda name: masked_name(name, self.masker))
        wanted = set(styles)
        for batch in batches:
            users, sent, sent_features = [], [], _SentFeatures()
            cells = (
                batch[name].to_pylist()
                for name in ("query", "shop_id", "subject", "conversation_id")
            )
            for row, (text, shop, subject, conversation) in enumerate(zip(*cells, strict=True)):
                query = from_json(text)  # which is empty for an old request
                users.append(
                    query.get("user_id") or speaker_of(shop, subject, conversation, False).user
                )
                sent.append(_history_of(query, mask))
                sent_features.add(row, query.get("features", {}))
            columns = {
                "request_id": pc.coalesce(batch["client_id"], batch["request_id"]),
                "is_named_by_client": batch["client_id"].is_valid(),
                "shop_id": batch["shop_id"],
                "user_id": pa.array(users, pa.string()),
                "timestamp": batch["time"].cast(pa.timestamp("us", "UTC")),
                "intent": batch["label"],
                "label_source": batch["label_source"],
                "label_by_operator": batch["label_by_operator"],
                "asker": pc.coalesce(batch["subject"], batch["request_id"]),
                "sent": pa.array(sent, pa.large_string()),
                "tag": batch["tag"],
            }
            wanted.update(sent_features.recurring())
            yield LoggedRows(pa.table(columns), self._cells(sent_features, wanted, styles))

    def twins(self, db: sql.Connection, own: str, logged: str) -> pa.Table:
        # Clients may number their requests alike, so their ids need more to agree than ours do.
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE same_id AS
                SELECT logged.row_order AS dropped, own.row_order AS kept
                FROM {logged} AS logged JOIN {own} AS own USING (request_id)
                WHERE NOT is_named_by_client OR (
                    coalesce(own.shop_id = logged.shop_id, true)
                    AND coalesce(own.user_id = logged.user_id, true)
                    AND abs(own.day - logged.day) <= 1)
                QUALIFY row_number() OVER (PARTITION BY kept ORDER BY
                    abs(epoch_us(own.timestamp) - epoch_us(logged.timestamp)), dropped) = 1"""
        )
        # Where most of a shop's day is found by id, the rest are requests that the export lacks.
        fields = "row_order AS id, user_id AS key, timestamp, day, intent, shop_id, user_id"
        db.execute(
            f"""CREATE OR REPLACE TEMP TABLE without_shared_id AS
                SELECT {fields} FROM {logged} LEFT JOIN same_id ON row_order = dropped
                QUALIFY dropped IS NULL
                    AND 2 * count(dropped) OVER (PARTITION BY shop_id, day)
                        < count(*) OVER (PARTITION BY shop_id, day)"""
        )
        unmatched = f"(SELECT {fields} FROM {own} ANTI JOIN same_id ON row_order = kept)"
        db.register("near", nearest_pairs(db, unmatched, "without_shared_id"))
        return db.sql("FROM same_id UNION ALL SELECT logged, own FROM near").to_arrow_table()

    def _cells(
        self, sent: "_SentFeatures", wanted: set[str], styles: Mapping[str, CellStyle]
    ) -> dict[str, Cells]:
        # A feature that bears the name of the label's column would pass for it, or give it away.
        spellings = (name for ours in self.schema.columns for name in self.schema.spellings(ours))
        ours = {*self.schema.columns, *map(column_key, spellings)} - self.schema.only_features
        left_out = {"", *ours, *self.schema.ignored}
        found = {}
        for key in (sent.columns.keys() & wanted) - left_out:
            style = styles.get(key) or CellStyle.by_default(self.schema.kind(key))
            found[key] = _encoded(*sent.columns[key], key, style, self.masker)
        return found


class _SentFeatures:
    """The features of a batch of requests. Only the values that were sent cost anything."""

    def __init__(self) -> None:
        self.columns: dict[str, tuple[list[int], list[Any]]] = {}
        """For each feature's key, the rows that have it and their values."""
        self._by_name: dict[str, tuple[list[int], list[Any]]] = {}

    def add(self, row: int, features: dict[str, Any]) -> None:
        by_name = self._by_name
        for name, value in features.items():
            if name not in by_name:
                by_name[name] = self.columns.setdefault(column_key(name), ([], []))
            rows, values = by_name[name]
            rows.append(row)
            values.append(value)

    def recurring(self) -> list[str]:
        """The keys that enough requests have for a model to learn from. Clients can make up any."""
        counts = Counter({key: len(rows) for key, (rows, _) in self.columns.items()})
        commonest = counts.most_common(_MOST_NEW_FEATURES)
        return [key for key, count in commonest if count >= _REQUESTS_FOR_A_NEW_FEATURE]


def _encoded(
    rows: list[int], values: list[Any], key: str, style: CellStyle, masker: Masker
) -> Cells:
    """Each distinct value is masked and turned into text once."""
    # Python takes True, 1 and 1.0 for one key, and cannot hash a list.
    names = [value if type(value) is str else (repr(value),) for value in values]
    distinct = dict(zip(names, values, strict=True))
    code_of = {name: code for code, name in enumerate(distinct)}
    texts = list(map(style.text, masked_values(list(distinct.values()), key, masker)))
    codes = np.fromiter(map(code_of.__getitem__, names), np.int32, len(names))
    present = np.array(list(map(bool, texts)))[codes]
    held, codes = np.array(rows, np.int32)[present], codes[present]
    is_last = np.diff(held, append=-1) != 0  # of two spellings of a name, the later one counts
    return Cells(held[is_last], codes[is_last], pa.array(texts, pa.string()))


def _history_of(query: dict[str, Any], mask: Callable[[str], str]) -> str | None:
    """The part of a body that `history.histories` reads, as JSON. Few rows ever need it decoded."""
    history: dict[str, Any] = {
        name: [
            mask(item) if type(item) is str else item | {"name": mask(item["name"])}
            for item in items
        ]
        for name in ("events", "past_intents")
        if (items := query.get(name))
    }
    if found := query.get(LOOKED_UP):
        history[LOOKED_UP] = {k: [(at, mask(name)) for at, name in v] for k, v in found.items()}
    if timestamp := query.get("timestamp"):
        history["timestamp"] = timestamp
    return as_json(history) if history else None
