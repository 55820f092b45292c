"""What the drift step writes down."""

import datetime as dt
from typing import Literal

from pydantic import Field

from askahead.common.document import Document

Rule = Literal[
    "no_live_model",
    "forced",
    "settings_changed",
    "drift",
    "labels_corrected",
    "too_old",
    "outdone",
    "quiet",
    "live_is_newer",
    "too_few_rows",
    "tried_recently",
    "canary_running",
]


class Share(Document):
    value: str
    before: float
    after: float


class Example(Document):
    value: str
    text: str


class Finding(Document):
    """One view against its reference, in the aspect that came closest to its limit."""

    name: str
    kind: str
    change: str
    """What the change is, or would be: "appeared", "values shifted" and so on."""
    distance: float
    limit: float
    drifted: bool
    reference_from: dt.date
    same_weekdays: bool
    shares: list[Share]
    new_values: list[str]
    """The commonest, where new values are what drifted."""
    examples: list[Example] = Field(default_factory=list)
    metric: str | None = None
    """The metric, if the signal is the live model's score. Early records do not have it."""
    feature_importance: float | None = Field(None, alias="reliance")
    """The share of the live model's probability that moves when this view is withheld."""

    def largest_moves(self, count: int) -> list[Share]:
        """The shares that moved most, still in their own order, which matters for bins."""
        ranked = sorted(self.shares, key=lambda share: -abs(share.after - share.before))
        return [share for share in self.shares if share in ranked[:count]]


class Estimate(Document):
    """How often the live model's first answer was right on one day."""

    day: dt.date
    rows: int
    expected: float
    """By its own scores, with no label."""
    labelled: int
    actual: float | None


class Topic(Document):
    """Turns with no clear intent that resemble each other."""

    turns: int
    words: list[str]
    examples: list[str]


class Drift(Document):
    first_day: dt.date
    rows: int
    views: int
    findings: list[Finding]
    """All that drifted, then those that came closest, then those that the model leans on."""
    estimates: list[Estimate] = Field(default_factory=list)
    new_intents: list[Share] = Field(default_factory=list)
    fading_intents: list[Share] = Field(default_factory=list)
    topics: list[Topic] = Field(default_factory=list)

    @property
    def drifted(self) -> list[str]:
        return [finding.name for finding in self.findings if finding.drifted]


class Decision(Document):
    retrain: bool
    rule: Rule
    reason: str
    live_version: str | None
    """The model that was live when this was decided, and that a candidate is judged against."""
    attempt: str
    """Stands for the model's and the gate's settings."""
    new_rows: int
    """Labelled rows later than the live model's date, or undated and added since."""
    holdout_rows: int = 0
    needs_canary: bool = False
    """Whether the holdout has clicks, for want of other labels, and cannot judge against live."""
    drifted: list[str] = Field(default_factory=list)
