"""What one model was asked, what it showed, and the feedback. A request is one row throughout,
so feedback that is sent twice still counts once."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.tables import requests
from askahead.records.traffic import BIASED_SOURCES, LoggedRequest, UserTotals

_ROWS_AT_ONCE = 5_000
_LOGGED = [requests.c[field.name] for field in fields(LoggedRequest)]
_INSERT = requests.insert()


@dataclass(frozen=True)
class Log:
    database: Database
    model: str

    def add(self, logged: LoggedRequest) -> None:
        with self.database.transaction(flushed=False) as connection:
            connection.execute(_INSERT, vars(logged) | {"model": self.model})

    def find(self, request_id: str) -> LoggedRequest | None:
        rows = self.database.rows(self._select(*_LOGGED).where(requests.c.request_id == request_id))
        return LoggedRequest(*rows[0]) if rows else None

    def add_feedback(
        self, logged: LoggedRequest, intent: str | None, source: str | None, satisfied: bool | None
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
                connection.execute(row.values(label=intent, label_source=source))

    def conversation(self, shop_id: str, conversation_id: str, limit: int) -> list[LoggedRequest]:
        """The last exchanges of a chat, oldest first."""
        query = self._select(*_LOGGED).where(
            requests.c.shop_id == shop_id,
            requests.c.conversation_id == conversation_id,
            requests.c.reply.is_not(None),
        )
        rows = self.database.rows(query.order_by(requests.c.number.desc()).limit(limit))
        return [LoggedRequest(*row) for row in reversed(rows)]

    def traffic(self, first: int, last: int) -> Iterator[LoggedRequest]:
        """Real requests between two times, in the order in which they came."""
        query = self._select(*_LOGGED).where(
            requests.c.time.between(first, last), ~requests.c.trial
        )
        with self.database.transaction(flushed=False) as connection:
            streaming = connection.execution_options(yield_per=_ROWS_AT_ONCE)
            rows = streaming.execute(query.order_by(requests.c.number))
            yield from itertools.starmap(LoggedRequest, rows)

    def intent_counts(self, shop_id: str, since: int) -> dict[str, int]:
        """By the label where there is one, and otherwise by the model's answer."""
        intent = sa.func.coalesce(requests.c.label, requests.c.answer)
        query = self._select(intent, sa.func.count()).where(
            requests.c.shop_id == shop_id, requests.c.time >= since, ~requests.c.trial
        )
        return {row[0]: row[1] for row in self.database.rows(query.group_by(intent))}

    def outcomes(self, experiment: str) -> dict[str, list[UserTotals]]:
        """For each version in an experiment, its subjects, those with equal totals together."""

        def count(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[int]:
            return sa.func.count(sa.case((condition, 1)))

        c = requests.c
        totals = {
            "requests": sa.func.count(),
            "clicks": count(c.clicked),
            "labelled": count(c.label.is_not(None)),
            "right": count(c.label == c.answer),
            "rated": count(c.satisfied.is_not(None)),
            "satisfied": count(c.satisfied),
        }
        each = (
            self._select(c.version, *(total.label(name) for name, total in totals.items()))
            .where(c.experiment == experiment)
            .group_by(c.version, c.subject)
            .subquery()
        )
        found: dict[str, list[UserTotals]] = {}
        alike = sa.select(*each.c, sa.func.count()).group_by(*each.c)
        for version, *numbers in self.database.rows(alike):
            found.setdefault(version, []).append(UserTotals(*numbers))
        return found

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).where(requests.c.model == self.model)
