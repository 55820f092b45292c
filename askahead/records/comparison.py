"""The result of comparing two stored versions, A and B, on the same rows."""

import datetime as dt
from typing import Literal

from pydantic import Field

from askahead.common.document import Document


class Row(Document):
    """A row to which the two versions give different first answers."""

    number: int | None
    """Its number in its file, from 1 and not counting the header. None for a logged request."""
    row: str
    """Its masked text, or its id and first features."""
    truth: str | None
    a: str
    b: str


class SomeRows(Document):
    count: int
    examples: list[Row]


class Change(SomeRows):
    """The rows whose first answer is `a` from A, and `b` from B."""

    a: str
    b: str


class Difference(Document):
    """Both versions' scores for one metric on some rows."""

    slice: str
    metric: str
    rows: int
    a: float
    b: float
    difference: float
    """B's score minus A's."""
    low: float
    high: float
    """`low` and `high` are the confidence interval of the difference."""


class VersionComparison(Document):
    a: str
    b: str
    source: Literal["file", "traffic"]
    rows: int
    """The number of rows that both versions answered."""
    first_day: dt.date | None
    last_day: dt.date | None
    agreement: float
    """The fraction of the rows on which the first answers are the same."""
    overlap: float | None
    """Where users see several answers, the mean fraction of those that the versions share."""
    changed: int
    """The number of rows on which the first answers differ."""
    changes: list[Change]
    """The commonest changes of the first answer."""
    labelled_rows: int = 0
    """The number of rows behind the fields that follow, which are empty if it is 0."""
    metrics: dict[str, dict[str, float]] = Field(default_factory=dict)
    """Every metric of each version, by its name."""
    differences: list[Difference] = Field(default_factory=list)
    """One for each metric that is a mean over rows. The main metric's is first."""
    slices: list[Difference] = Field(default_factory=list)
    """The main metric on each slice. Their intervals are widened, so that all hold together."""
    fixed: SomeRows = SomeRows(count=0, examples=[])
    """The rows whose first answer is wrong from A, and right from B."""
    broken: SomeRows = SomeRows(count=0, examples=[])
    confidence: float
    """The confidence level of the intervals."""
    trained_on: dict[str, int] = Field(default_factory=dict)
    """For each version, how many labelled rows it trained on or remembers the label of."""
    notes: list[str] = Field(default_factory=list)
    """What a reader must know to judge the figures."""
