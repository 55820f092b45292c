"""What one model's users have done, as far as the server knows: posted events, and labels."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from askahead.common.names import plain_id
from askahead.database.connection import Database
from askahead.database.tables import events, requests, tag_in
from askahead.records.forgotten import NO_SHOP
from askahead.records.traffic import LoggedItem, User, digest_of, subject_of

_DIGEST_LENGTH = 12
_MODEL, _USER, _SHOP = (sa.bindparam(name, type_=sa.Text) for name in ("model", "user", "shop"))


def _latest(table: sa.Table, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return (
        sa.select(tag_in(table), table.c.time, *columns)
        .where(table.c.model == _MODEL)
        .where(table.c.time.between(sa.bindparam("first"), sa.bindparam("last")))
        .order_by(table.c.time.desc(), table.c.number.desc())
        .limit(sa.bindparam("most"))
    )


_EVENTS = _latest(events, events.c.name).where(events.c.shop_id == _SHOP, events.c.user_id == _USER)
_LABELS = _latest(requests, requests.c.label, requests.c.label_source).where(
    requests.c.subject == sa.bindparam("subject"),
    requests.c.label.is_not(None),
    ~requests.c.trial,
    # A subject alone could be another shop's, since ids may hold slashes, or a conversation's.
    sa.func.coalesce(requests.c.shop_id, NO_SHOP) == _SHOP,
    requests.c.conversation_id.is_distinct_from(_USER)
    | sa.cast(requests.c.query, sa.Text).contains('"user_id"'),
)
_FOR_NIGHTS = pa.schema(
    {
        "shop_id": pa.string(),
        "user_id": pa.string(),
        "timestamp": pa.timestamp("us", "UTC"),
        "event": pa.string(),
        "number": pa.int64(),
        "tag": pa.int64(),
    }
)


@dataclass(frozen=True)
class Activity:
    database: Database
    model: str

    def add_events(self, user: User, given: Sequence[tuple[int, str]]) -> None:
        """Store masked events, each after its time. Those that an earlier call had count once."""
        seen, rows = Counter[tuple[int, str]](), []
        for time, name in given:
            seen[time, name] += 1  # within one call they are separate, like two clicks in a second
            digest = digest_of([name, seen[time, name]])[:_DIGEST_LENGTH]
            rows.append({"time": time, "name": name, "digest": digest})
        insert = self.database.insert(events).on_conflict_do_nothing()
        shop_id, user_id = plain_id(user.shop_id or NO_SHOP), plain_id(user.user_id)
        ids = {"model": self.model, "shop_id": shop_id, "user_id": user_id}
        with self.database.transaction() as connection:
            connection.execute(insert, [ids | row for row in rows])

    def events(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        """A user's last events between two times, oldest first."""
        ids = {"shop": plain_id(user.shop_id or NO_SHOP), "user": plain_id(user.user_id)}
        return self._items(_EVENTS, first=first, last=last, most=most, **ids)

    def labels(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]:
        """The labels of a user's last labelled requests between two times, oldest first."""
        ids = {"shop": user.shop_id or NO_SHOP, "user": user.user_id, "subject": subject_of(*user)}
        return self._items(_LABELS, first=first, last=last, most=most, **ids)

    def all_events(self, first: int, last: int) -> Iterator[pa.Table]:
        """Everyone's events between two times, a batch at a time. No shop is null."""
        c = events.c
        shop = sa.func.nullif(c.shop_id, NO_SHOP)
        query = sa.select(shop, c.user_id, c.time, c.name, c.number, tag_in(events))
        wanted = query.where(c.model == self.model, c.time.between(first, last))
        return self.database.batches(wanted, _FOR_NIGHTS)

    def _items(self, query: sa.Select[Any], **values: object) -> list[LoggedItem]:
        rows = self.database.direct.rows(query, model=self.model, **values)
        return [LoggedItem(*row) for row in reversed(rows)]
