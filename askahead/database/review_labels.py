"""The labels that reviewers gave for one model. None is replaced or deleted, only undone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.review_rows import in_chunks, locked, no_row, remembered, turn_row
from askahead.database.tables import review_labels as labels
from askahead.database.tables import review_queues as queues
from askahead.records.review import ReviewItem, ReviewLabel

_later = labels.alias("later")
_IN_FORCE = labels.c.undone_at.is_(None) & no_row(
    _later.c.model == labels.c.model,
    _later.c.turn_id == labels.c.turn_id,
    _later.c.number > labels.c.number,
    _later.c.undone_at.is_(None),
)


class Revision(NamedTuple):
    erasures: int = 0
    changes: int = 0


@dataclass(frozen=True)
class ReviewLabels:
    """The label in force for a turn is its newest one that was not undone."""

    database: Database
    model: str

    def add(
        self,
        action: str,
        given: Sequence[tuple[ReviewItem, str]],
        by: str,
        everywhere: bool | None = None,
    ) -> int:
        """Label each turn with its intent, all or none, and return how many labels are new.

        An `action` that is repeated adds nothing. A turn need not be in the queue, and that of a
        forgotten person is left out. The caller masks the texts and checks the intents.
        """
        intents = {item.turn.turn_id: intent for item, intent in given}
        shared = {"action": action, "by": by, "time": now(), "everywhere": everywhere}
        kept = remembered(self.database, [item for item, _ in given])
        rows = {row["turn_id"]: row for row in (turn_row(self.model, item) for item in kept)}
        with locked(self.database, self.model, changes_labels=True) as connection:
            earlier = self._select(labels.c.number).where(labels.c.action == action).limit(1)
            if not rows or connection.execute(earlier).first():
                return 0
            shared |= self._stamp(connection)
            new = [row | shared | {"intent": intents[turn]} for turn, row in rows.items()]
            connection.execute(labels.insert(), new)
        return len(rows)

    def undo(self, action: str, by: str, turn_id: str | None = None) -> int:
        """Take back an action's labels, or one, and return how many. Earlier ones hold again."""
        c = labels.c
        change = labels.update().where(c.model == self.model, c.action == action)
        change = change.where(c.turn_id == turn_id) if turn_id else change
        change = change.where(c.undone_at.is_(None)).values(undone_by=by, undone_at=now())
        with locked(self.database, self.model, changes_labels=True) as connection:
            return connection.execute(change.values(self._stamp(connection))).rowcount

    def in_force(self, intents: Sequence[str] | None = None) -> list[ReviewLabel]:
        """One label for each reviewed turn, oldest first, optionally only of some intents."""
        return self._labels(_IN_FORCE & labels.c.intent.in_(intents) if intents else _IN_FORCE)

    def newest(self, containing: str, most: int) -> list[ReviewLabel]:
        """The last labels with this text in their turn, intent or reviewer, newest first."""
        c = labels.c
        matches = (each.icontains(containing, autoescape=True) for each in (c.item, c.intent, c.by))
        query = self._select(c.number).where(sa.or_(*matches)).order_by(c.number.desc())
        numbers = [row.number for row in self.database.rows(query.limit(most))]
        return self._labels(c.number.in_(numbers))[::-1]

    def sizes(self, actions: Iterable[str]) -> Counter[str]:
        """The number of labels of each action that are not undone."""
        c = labels.c
        return self._counts(c.action, c.action.in_(list(actions)) & c.undone_at.is_(None))

    def counts(self) -> Counter[str]:
        """The number of labels in force, by intent."""
        return self._counts(labels.c.intent, _IN_FORCE)

    def in_force_for(self, turn_ids: Iterable[str]) -> list[ReviewLabel]:
        parts = (_IN_FORCE & labels.c.turn_id.in_(some) for some in in_chunks(turn_ids))
        return [label for part in parts for label in self._labels(part)]

    def audit(self) -> list[ReviewLabel]:
        """Every label ever given, oldest first."""
        return self._labels(sa.true())

    def intents(self) -> list[str]:
        """The intents of the labels in force."""
        return sorted(self.counts())

    def revision(self) -> Revision:
        """It changes whenever the labels do, and is cheap to ask for."""
        query = sa.select(queues.c.erasures, queues.c.revision).where(queues.c.model == self.model)
        return next((Revision(*row) for row in self.database.rows(query)), Revision())

    def turns_changed(self, since: Revision) -> set[str]:
        """The ids of the turns that have had a label given or undone. Erased ones are not told."""
        query = self._select(labels.c.turn_id).where(labels.c.revision > since.changes)
        return {row.turn_id for row in self.database.rows(query)}

    def _stamp(self, connection: sa.Connection) -> dict[str, int]:
        query = sa.select(queues.c.revision).where(queues.c.model == self.model)
        return {"revision": connection.execute(query).scalar_one()}

    def _counts(self, by: sa.ColumnElement[str], among: sa.ColumnElement[bool]) -> Counter[str]:
        query = self._select(by, sa.func.count()).where(among).group_by(by)
        return Counter(dict(self.database.rows(query)))

    def _labels(self, condition: sa.ColumnElement[bool]) -> list[ReviewLabel]:
        query = self._select(*labels.c).where(condition).order_by(labels.c.number)
        return [
            ReviewLabel(**{**row._asdict(), "item": ReviewItem.model_validate_json(row.item)})
            for row in self.database.rows(query)
        ]

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).where(labels.c.model == self.model)
