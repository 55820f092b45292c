"""What evaluation and the gate write down."""

from typing import Literal

from askahead.common.document import Document

CANDIDATE, LIVE, POPULARITY = "candidate", "live", "popularity"

# The names of checks and slices are stored, and say which sentence describes a failure.
POPULARITY_CHECK = "Clearly beats popularity"
MARGIN_CHECK = "Keeps up with the live model"
EXPORT_CHECK = "The bundle agrees with the trained model"
GUARD_CHECK = "Not significantly worse in"  # followed by a metric and a slice
FLOOR_CHECK = "Reaches the floor for"  # followed by a metric
ALL_ROWS, HEAD_INTENTS, TAIL_INTENTS = "all rows", "head intents", "tail intents"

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

    @property
    def lead(self) -> float:
        return self.candidate - self.rival


class Band(Document):
    """The holdout's rows whose intents are about as frequent."""

    name: str
    intents: int
    rows: int
    scores: dict[str, float]
    """The main metric, by scorer."""


class Confusion(Document):
    truth: str
    answer: str
    rows: int
    share: float
    """Of the rows with that truth."""


class Case(Document):
    row: str
    truth: str
    live: str
    candidate: str


class Cases(Document):
    count: int
    examples: list[Case]


class Group(Document):
    size: int
    intents: list[str]
    """The most frequent."""


class Names(Document):
    count: int
    some: list[str]


class TreeView(Document):
    intents: int
    group_count: int
    groups: list[Group]
    changes: dict[str, Names]
    """Since the live model's tree: intents that are new, gone, or with other neighbours."""


class Breakdown(Document):
    """Where the scores come from. Every list is cut to what a person would read."""

    bands: list[Band]
    mix: dict[str, dict[str, float]]
    """By intent: its share of the truth, and of each model's first answers."""
    confusions: list[Confusion]
    fixed: Cases | None
    broken: Cases | None
    tree: TreeView


class Evaluation(Document):
    rows: int
    metrics: dict[str, dict[str, float]]
    """By scorer, then by metric."""
    against_popularity: Comparison
    against_live: list[Comparison]
    """The main metric over all rows comes first. Empty when no model is live."""
    overconfidence: float = 0
    breakdown: Breakdown | None = None


class Check(Document):
    name: str
    measure: str
    """What `value` is."""
    value: float
    must_be: Literal[">", "≥", "≤"]
    limit: float
    comparison: Comparison | None = None
    """That the value comes from."""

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
