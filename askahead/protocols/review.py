"""The part of a task that lets people label its examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from askahead.data.snapshot import Snapshot
from askahead.protocols.inference import Responder
from askahead.records.label_audit import LabelAudit
from askahead.records.review import ReviewItem, ReviewLabel

if TYPE_CHECKING:
    from askahead.data.sql import Connection


class ReviewInputs(NamedTuple):
    snapshot: Snapshot
    """The checked rows."""
    bundle: Path
    """The live version's files."""
    cache: Path
    """A file for what the next night may reuse. It need not exist."""
    most_new: int
    """The most examples to read that the cache lacks. The rest wait for another night."""


class LiveTraffic(NamedTuple):
    version: str
    responder: Responder
    sample: list[ReviewItem]
    """A uniform sample of the logged turns, in random order."""
    flagged: list[ReviewItem]
    """The logged turns that have a reason of their own."""


class Examples(Protocol):
    """A snapshot's labelled examples, read once for the audit and for the queue."""

    def audit(self) -> LabelAudit: ...

    def items(self, *, with_reviewed: bool = False) -> list[ReviewItem]:
        """The examples, with each intent's in groups of alike ones."""

    def queue(self, traffic: LiveTraffic, size: int, seed: int) -> list[ReviewItem]:
        """Up to `size` turns in the order in which to review them, and then some with no rank."""


class Review(Protocol):
    def with_labels(
        self, db: "Connection", view: str, labels: Sequence[ReviewLabel], where: str
    ) -> str:
        """Name a view of the examples in which reviewers' labels, given oldest first, hold.

        Each label is on a row for which `where` is true. The view gains the column `REVIEWED`.
        """

    def examples(self, inputs: ReviewInputs, only: str | None = None) -> Examples:
        """Read the examples of the training window, or those of one intent."""
