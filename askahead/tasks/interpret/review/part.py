"""How people review an interpret model's turns.

Each method imports what it needs, since no step's image holds the libraries of them all.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from askahead.protocols.review import Review
from askahead.records.review import ReviewLabel

if TYPE_CHECKING:
    from askahead.data.sql import Connection


class InterpretReview(Review):
    def with_labels(
        self, db: "Connection", view: str, labels: Sequence[ReviewLabel], where: str
    ) -> str:
        from askahead.tasks.interpret.review.relabelling import with_labels

        return with_labels(db, view, labels, where)
