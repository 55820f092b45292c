"""The server's log for one model: what it was asked, what it showed, and the feedback.

A request is one row throughout, so a retry, or feedback that is sent twice, still counts once.
"""

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from pydantic_core import from_json

from askahead.common.document import as_json
from askahead.data.intent_tree import UNK
from askahead.database.connection import Database
from askahead.database.tables import keys, requests, tag_in
from askahead.records.traffic import BIASED_SOURCES, LoggedRequest, UserTotals
from askahead.spec.intents import NO_CHANGES, IntentChanges

_FIELDS = [field.name for field in fields(LoggedRequest)]
_JSON_FIELDS, _BOOLEAN_FIELDS = ("query", "shown"), ("trial", "label_by_operator")
_in_order = operator.itemgetter(*_FIELDS)
_BYTES_BESIDE_QUERY = 1_000
LOGGED = [requests.c[name] for name in _FIELDS]
_BY_ID = sa.select(*(sa.cast(c, sa.Text) if c.name in _JSON_FIELDS else c for c in LOGGED)).where(
    requests.c.model == sa.bindparam("model"), requests.c.request_id == sa.bindparam("id")
)
# Revision 1 did not record who gave a label. It was an operator unless the shop had a key.
_BY_OPERATOR = sa.func.coalesce(
    requests.c.label_by_operator,
    sa.func.coalesce(requests.c.shop_id, "").not_in(
        sa.select(keys.c.shop_id).where(keys.c.shop_id.is_not(None))
    ),
)
_FOR_NIGHTS: dict[str, tuple[sa.ColumnElement[Any], pa.DataType]] = {
    "request_id": (requests.c.request_id, pa.string()),
    "client_id": (requests.c.client_id, pa.string()),
    "time": (requests.c.time, pa.int64()),
    "shop_id": (requests.c.shop_id, pa.string()),
    "subject": (requests.c.subject, pa.string()),
    "conversation_id": (requests.c.conversation_id, pa.string()),
    "query": (sa.cast(requests.c.query, sa.Text), pa.large_string()),
    "reply": (requests.c.reply, pa.string()),
    "label": (requests.c.label, pa.string()),
    "label_source": (requests.c.label_source, pa.string()),
    "label_by_operator": (_BY_OPERATOR, pa.bool_()),
    "tag": (tag_in(requests), pa.int64()),
}


class LogRow(NamedTuple):
    """A request that is ready to be written."""

    cells: tuple[Any, ...]
    size: int
    """About how many bytes of memory it takes."""


@dataclass(frozen=True)
class Log:
    database: Database
    model: str

    def add(self, logged: LoggedRequest) -> bool:
        """Log a request. Return False, and change nothing, if its id is in the log already."""
        with self.database.transaction(flushed=False) as connection:
            added = connection.execute(self._insert, vars(logged) | {"model": self.model})
            return bool(added.rowcount)

    def row_of(self, logged: LoggedRequest) -> LogRow:
        query = as_json(logged.query)
        cells = vars(logged) | {"query": query, "shown": as_json(logged.shown)}
        return LogRow((self.model, *_in_order(cells)), len(query) + _BYTES_BESIDE_QUERY)

    def add_rows(self, rows: Sequence[LogRow]) -> int:
        """Log requests in one commit, and return how many of their ids were new."""
        if not rows:
            return 0
        self.database.check()
        cells = [row.cells for row in rows]
        count = self.database.direct.insert_new(requests.name, ("model", *_FIELDS), cells)
        self.database.check()
        return count

    def add_retry(self, retry: LoggedRequest) -> bool:
        """Log another try of a request. Return False if its id is another body's."""
        if (earlier := self.find(retry.request_id)) and earlier.body_digest != retry.body_digest:
            return False
        self._update_answer(retry)
        return True

    def wait_until_writable(self) -> None:
        """Take the lock that a write needs, and give it back."""
        with self.database.transaction(flushed=False) as connection:
            connection.execute(requests.delete().where(sa.false()))

    def _update_answer(self, retry: LoggedRequest) -> None:
        """Record what a retry showed, which is what the user saw, unless feedback has come."""
        answer = ("version", "experiment", "answer", "shown", "reply", "score", "fix")
        unrated = requests.update().where(
            requests.c.request_id == retry.request_id,
            requests.c.label.is_(None),
            requests.c.satisfied.is_(None),
        )
        with self.database.transaction(flushed=False) as connection:
            connection.execute(unrated.values({name: getattr(retry, name) for name in answer}))

    def find(self, request_id: str) -> LoggedRequest | None:
        if not (rows := self.database.direct.rows(_BY_ID, model=self.model, id=request_id)):
            return None
        cells = dict(zip(_FIELDS, rows[0], strict=True))
        cells |= {name: from_json(cells[name]) for name in _JSON_FIELDS}
        cells |= {name: bool(cells[name]) for name in _BOOLEAN_FIELDS if cells[name] is not None}
        return LoggedRequest(**cells)

    def known_as(self, public_id: str, shop_id: str | None) -> list[LoggedRequest]:
        """The requests with this id, the server's or a client's, in one shop or in all."""
        found: list[Any] = []
        for column in (requests.c.request_id, requests.c.client_id):
            query = self._select(*LOGGED).where(column == public_id)
            if shop_id:
                query = query.where(requests.c.shop_id == shop_id)
            found += self.database.rows(query)
        return list(itertools.starmap(LoggedRequest, found))

    def add_feedback(
        self,
        logged: LoggedRequest,
        intent: str | None,
        source: str | None,
        satisfied: bool | None,
        *,
        by_operator: bool,
    ) -> None:
        """Later feedback replaces earlier, but a user's never replaces an agent's label."""
        row = requests.update().where(requests.c.request_id == logged.request_id)
        if source in (None, *BIASED_SOURCES):
            source = "click" if intent in logged.shown else "user"
        with self.database.transaction() as connection:
            if satisfied is not None:
                connection.execute(row.values(satisfied=satisfied))
            if intent is not None and source == "click":
                connection.execute(row.values(clicked=True))
            if intent is not None:
                if source in BIASED_SOURCES:
                    earlier = sa.func.coalesce(requests.c.label_source, source)
                    row = row.where(earlier.in_(BIASED_SOURCES))
                connection.execute(
                    row.values(label=intent, label_source=source, label_by_operator=by_operator)
                )

    def traffic(self, first: int, last: int, whole_from: int | None = None) -> Iterator[pa.Table]:
        """The real requests between two times, oldest first, a batch at a time.

        The columns are named as in `LoggedRequest`, and `query` is JSON text. Requests from before
        `whole_from` are only history: those with no label are left out, and so is the body.
        """
        c, columns = requests.c, {name: column for name, (column, _) in _FOR_NIGHTS.items()}
        is_wanted = c.time.between(first, last) & ~c.trial
        if whole_from is not None and whole_from > first:
            is_wanted &= (c.time >= whole_from) | c.label.is_not(None)
            # Where the subject is the conversation's id, only the body tells if it is a user's too.
            conversation = sa.func.coalesce(c.shop_id, "") + "/" + c.conversation_id
            needs_body = (c.time >= whole_from) | (c.subject == conversation)
            columns["query"] = sa.case((needs_body, columns["query"]), else_="{}")
        query = self._select(*columns.values()).where(is_wanted).order_by(c.time, c.number)
        schema = pa.schema({name: kind for name, (_, kind) in _FOR_NIGHTS.items()})
        return self.database.batches(query, schema)

    def last_labelled(self, before: int) -> int | None:
        """The time of the last labelled request before a time."""
        c = requests.c
        query = self._select(c.time).where(c.time < before, c.label.is_not(None))
        rows = self.database.rows(query.order_by(c.time.desc()).limit(1))
        return rows[0].time if rows else None

    def newest_times(self, most: int) -> list[int]:
        """The times of the newest real requests, newest first."""
        query = self._select(requests.c.time).where(~requests.c.trial)
        return [
            row.time
            for row in self.database.rows(query.order_by(requests.c.time.desc()).limit(most))
        ]

    def intent_counts(self, shop_id: str, since: int) -> dict[str, int]:
        """By the label where there is one, and otherwise by the answer that was given."""
        intent = sa.func.coalesce(requests.c.label, requests.c.fix, requests.c.answer)
        query = self._select(intent, sa.func.count()).where(
            requests.c.shop_id == shop_id, requests.c.time >= since, ~requests.c.trial
        )
        return {row[0]: row[1] for row in self.database.rows(query.group_by(intent))}

    def outcomes(
        self, experiment: str, changes: IntentChanges = NO_CHANGES
    ) -> dict[str, list[UserTotals]]:
        """For each version in an experiment, its subjects, those with equal totals together.

        A fix answers alike in both arms, so its requests say nothing about either.
        """

        def count(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[int]:
            return sa.func.count(sa.case((condition, 1)))

        def current(name: sa.ColumnElement[str]) -> sa.ColumnElement[Any]:
            return sa.case(changes.mapping, value=name, else_=name) if changes else name

        c = requests.c
        label = current(c.label)
        # No user can choose UNK, so their labels would count every refusal against a model.
        is_refusal = (c.answer == UNK) & (c.label != UNK) & c.label_source.in_(BIASED_SOURCES)
        answer = sa.case((is_refusal, c.shown[1].as_string()), else_=c.answer)
        totals = {
            "requests": sa.func.count(),
            "clicks": count(c.clicked),
            "labelled": count(label.is_not(None)),
            "right": count(label == current(answer)),
            "rated": count(c.satisfied.is_not(None)),
            "satisfied": count(c.satisfied),
        }
        each = (
            self._select(c.version, *(total.label(name) for name, total in totals.items()))
            .where(c.experiment == experiment, c.fix.is_(None))
            .group_by(c.version, c.subject)
            .subquery()
        )
        found: dict[str, list[UserTotals]] = {}
        alike = sa.select(*each.c, sa.func.count()).group_by(*each.c)
        for version, *numbers in self.database.rows(alike):
            found.setdefault(version, []).append(UserTotals(*numbers))
        return found

    @cached_property
    def _insert(self) -> sa.Executable:
        insert = self.database.insert(requests).on_conflict_do_nothing()
        return insert.execution_options(preserve_rowcount=True)

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).where(requests.c.model == self.model)
