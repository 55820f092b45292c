"""The part of a task that lets people label its examples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from askahead.records.review import ReviewLabel

if TYPE_CHECKING:
    from askahead.data.sql import Connection


class Review(Protocol):
    def with_labels(
        self, db: "Connection", view: str, labels: Sequence[ReviewLabel], where: str
    ) -> str:
        """Name a view of the examples in which reviewers' labels, given oldest first, hold.

        Each label is on a row for which `where` is true. The view gains the column `REVIEWED`.
        """
