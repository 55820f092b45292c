"""What evaluation and the gate write down."""

from typing import Literal

from askahead.documents import Document

CANDIDATE, LIVE, POPULARITY = "candidate", "live", "popularity"

_TITLES = {
    "accuracy": "accuracy",
    "in_scope_accuracy": "in-scope accuracy",
    "unk_recall": "UNK recall",
    "click_through": "click-through",
    "satisfaction": "satisfaction",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
}


def title_of(metric: str) -> str:
    return _TITLES.get(metric, metric.upper())


class Comparison(Document):
    """The candidate against a rival, on one metric over some of the holdout."""

    rows_name: str
    rows: int
    metric: str
    candidate: float
    rival: float
    low: float
    high: float
    """`low` and `high` bound the candidate's lead."""


class Evaluation(Document):
    rows: int
    metrics: dict[str, dict[str, float]]
    """By scorer, then by metric."""
    against_popularity: Comparison
    against_live: list[Comparison]
    """The main metric over all rows comes first. Empty when no model is live."""


class Check(Document):
    name: str
    measure: str
    """What `value` is."""
    value: float
    must_be: Literal[">", "≥", "≤"]
    limit: float

    @property
    def passed(self) -> bool:
        """NaN passes nothing."""
        value, limit = self.value, self.limit
        return {">": value > limit, "≥": value >= limit, "≤": value <= limit}[self.must_be]


class Verdict(Document):
    checks: list[Check]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not self.failures
