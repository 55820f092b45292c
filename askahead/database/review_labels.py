"""The labels that reviewers gave for one model. None is replaced or deleted, only undone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.review_rows import in_chunks, locked, remembered, turn_row
from askahead.database.tables import review_labels as labels
from askahead.database.tables import review_queues as queues
from askahead.records.review import ReviewItem, ReviewLabel

_later = labels.alias("later")
_IN_FORCE = labels.c.undone_at.is_(None) & ~sa.exists().where(
    _later.c.model == labels.c.model,
    _later.c.turn_id == labels.c.turn_id,
    _later.c.number > labels.c.number,
    _later.c.undone_at.is_(None),
)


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
            new = [row | shared | {"intent": intents[turn]} for turn, row in rows.items()]
            connection.execute(labels.insert(), new)
        return len(rows)

    def undo(self, action: str, by: str) -> int:
        """Take back an action's labels, and return how many. Earlier ones come back into force."""
        c = labels.c
        change = labels.update().where(c.model == self.model, c.action == action)
        change = change.where(c.undone_at.is_(None)).values(undone_by=by, undone_at=now())
        with locked(self.database, self.model, changes_labels=True) as connection:
            return connection.execute(change).rowcount

    def in_force(self) -> list[ReviewLabel]:
        """One label for each reviewed turn, oldest first."""
        return self._labels(_IN_FORCE)

    def in_force_for(self, turn_ids: Iterable[str]) -> list[ReviewLabel]:
        parts = (_IN_FORCE & labels.c.turn_id.in_(some) for some in in_chunks(turn_ids))
        return [label for part in parts for label in self._labels(part)]

    def audit(self) -> list[ReviewLabel]:
        """Every label ever given, oldest first."""
        return self._labels(sa.true())

    def intents(self) -> list[str]:
        """The intents of the labels in force."""
        query = self._select(labels.c.intent).where(_IN_FORCE).distinct()
        return sorted(row.intent for row in self.database.rows(query))

    def revision(self) -> int:
        """A number that changes whenever the labels do. It is cheap to ask for."""
        rows = self.database.rows(sa.select(queues.c.revision).where(queues.c.model == self.model))
        return rows[0].revision if rows else 0

    def _labels(self, condition: sa.ColumnElement[bool]) -> list[ReviewLabel]:
        query = self._select(*labels.c).where(condition).order_by(labels.c.number)
        return [
            ReviewLabel(**{**row._asdict(), "item": ReviewItem.model_validate_json(row.item)})
            for row in self.database.rows(query)
        ]

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).where(labels.c.model == self.model)
