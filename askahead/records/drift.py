"""The results of the drift step: what drifted, and the decision whether to retrain."""

import datetime as dt
from typing import Literal

from pydantic import Field

from askahead.common.document import Document

Rule = Literal[
    "no_live_model",
    "forced",
    "settings_changed",
    "intents_changed",
    "repair",
    "drift",
    "labels_corrected",
    "reviewed",
    "too_old",
    "outdone",  # only in the records of 0.1.0
    "quiet",
    "live_is_newer",
    "too_few_rows",
    "tried_recently",
    "canary_running",
]


FEWEST_ROWS = 30
"""A share or a score from fewer rows says next to nothing, so the reports say so in its place."""


class Share(Document):
    """The fraction of a histogram that one value had in the reference days, and has now."""

    value: str
    before: float
    after: float


class Example(Document):
    """A user's message that illustrates one of a drifted signal's values."""

    value: str
    text: str


class Finding(Document):
    """The result of testing one signal, for the histogram that came closest to drifting."""

    name: str
    kind: str
    change: str
    """The kind of change, such as "appeared" or "values shifted". It is set even without drift."""
    distance: float
    limit: float
    drifted: bool
    reference_from: dt.date
    same_weekdays: bool
    shares: list[Share]
    new_values: list[str]
    """The most common new values, if new values are what drifted."""
    examples: list[Example] = Field(default_factory=list)
    metric: str | None = None
    """The metric, if the signal is the live model's score. Early records do not have it."""
    feature_importance: float | None = Field(None, alias="reliance")
    """The share of the model's predicted probability that moves if the signal is hidden."""
    counted: int | None = None
    counted_before: int | None = None
    """What the shares are shares of, now and in the reference days. Early records have neither."""
    is_sample: bool = False
    """Whether only one row was counted for each conversation, or user, and day."""

    @property
    def reads_labels(self) -> bool:
        return self.kind in ("intents", "quality", "unknown")

    def largest_moves(self, count: int) -> list[Share]:
        """Return the `count` shares that changed most, in stored order so that bins ascend."""
        ranked = sorted(self.shares, key=lambda share: -abs(share.after - share.before))
        return [share for share in self.shares if share in ranked[:count]]


class Estimate(Document):
    """The accuracy of the live model's top answer on one day, both estimated and measured."""

    day: dt.date
    rows: int
    expected: float
    """The accuracy estimated from the model's own confidence, which needs no labels."""
    labelled: int
    actual: float | None


class Score(Document):
    """The live model's main metric on labels that it was not trained on, and that are no clicks."""

    metric: str
    value: float
    rows: int


class NewestLabels(Document):
    """The labels that a drift check read, which may start before its rows if they arrive late."""

    first_day: dt.date
    last_day: dt.date
    rows: int
    unknown: int
    """The number of them whose intent the live model does not know."""
    compared: int
    """The number of them in which fading intents were looked for: one per group, and no clicks."""


class DayShare(Document):
    day: dt.date
    share: float
    turns: int | None = None
    """The number of that day's turns that were looked at. Early records do not have it."""


class Topic(Document):
    """A cluster of recent turns that fits no known intent. Early records have three fields."""

    turns: int
    words: list[str]
    examples: list[str]
    share: float = 0
    """Its fraction of the recent turns."""
    share_before: float | None = None
    """Its fraction of the turns before those, if there were enough."""
    days: list[DayShare] = Field(default_factory=list)
    intent: str | None = None
    """The nearest known intent."""
    since: dt.date | None = None
    """The night that first reported it."""
    is_news: bool = False
    """Whether this run is the first to report it."""
    labelled_unk: bool = False
    """Whether people had already labelled such turns UNK, so that it is not new to them."""


class Drift(Document):
    """The results of one run's drift check. `views` is the number of signals that were tested."""

    first_day: dt.date
    rows: int
    views: int
    findings: list[Finding]
    """Every signal that drifted, then the near misses, then the most important features."""
    estimates: list[Estimate] = Field(default_factory=list)
    new_intents: list[Share] = Field(default_factory=list)
    fading_intents: list[Share] = Field(default_factory=list)
    topics: list[Topic] = Field(default_factory=list)
    labels: NewestLabels | None = None
    score: Score | None = None

    @property
    def labelled(self) -> int:
        """The number of labels that were read. Early records tell it only by their estimates."""
        if self.labels:
            return self.labels.rows
        sampled = sum(each.rows for each in self.estimates) or 1
        labelled = sum(each.labelled for each in self.estimates)
        return round(labelled * max(1, self.rows / sampled))

    def rows_behind(self, finding: Finding) -> int:
        """The rows on the thinner side of a comparison. For an early record, an upper bound."""
        if finding.counted is None or finding.counted_before is None:
            return self.labelled if finding.reads_labels else self.rows
        return min(finding.counted, finding.counted_before)

    def has_too_few(self, finding: Finding) -> bool:
        return self.rows_behind(finding) < FEWEST_ROWS

    @property
    def drifted(self) -> list[str]:
        return [finding.name for finding in self.findings if finding.drifted]

    @property
    def new_topics(self) -> list[Topic]:
        return [topic for topic in self.topics if topic.since and not topic.labelled_unk]


class Decision(Document):
    """Whether a run retrains, by which rule, and with what holdout."""

    retrain: bool
    rule: Rule
    reason: str
    live_version: str | None
    """The version that was live at the time, and that a candidate is compared with."""
    attempt: str
    """A fingerprint of the settings and of any repair, to recognise a repeated attempt."""
    new_rows: int
    """The number of labelled rows dated after the live model, or undated and added since."""
    holdout_rows: int = 0
    may_warm_start: bool = False
    """Whether the candidate may start from the live model's weights."""
    needs_canary: bool = False
    """Whether the holdout includes clicks, which are too biased to compare with the live model."""
    drifted: list[str] = Field(default_factory=list)
    repair_days: list[dt.date] = Field(default_factory=list)
    """The days that the live model learned from, and that were since corrected or set aside."""
    judged_alone: bool = False
    """Whether the candidate of a repair is judged as a first model is, with no rival."""
