"""How people review an interpret model's turns.

Each method imports what it needs, since no step's image holds the libraries of them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from askahead.protocols.review import Examples, Review, ReviewInputs
from askahead.records.review import ReviewLabel
from askahead.tasks.interpret.spec import InterpretSpec

if TYPE_CHECKING:
    from askahead.data.sql import Connection


@dataclass(frozen=True)
class InterpretReview(Review):
    spec: InterpretSpec

    def with_labels(
        self, db: "Connection", view: str, labels: Sequence[ReviewLabel], where: str
    ) -> str:
        from askahead.tasks.interpret.review.relabelling import with_labels

        return with_labels(db, view, labels, where)

    def examples(self, inputs: ReviewInputs, only: str | None = None) -> Examples:
        from askahead.tasks.interpret.review.queue import InterpretExamples

        return InterpretExamples(self.spec, inputs, only)
