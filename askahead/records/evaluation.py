"""The results of the evaluation step and of the gate."""

from typing import Literal

from askahead.common.document import Document
from askahead.records.manifest import Anchor

CANDIDATE, LIVE, POPULARITY = "candidate", "live", "popularity"

# The names of checks and slices are stored, and say which sentence describes a failure.
POPULARITY_CHECK = "Clearly beats popularity"
MARGIN_CHECK = "Keeps up with the live model"
ANCHOR_CHECK = "Keeps up with the earlier model"  # followed by its version
PLAUSIBILITY_CHECK = "Is not too good to be true"
REFUSAL_CHECK = "Refuses no more than it can gain by"
EXPORT_CHECK = "The bundle agrees with the trained model"
PINNED_CHECK = "Gets every pinned case right"
OWN_GATE_CHECK = "The trial kept to the spec's gate"  # its measure lists the keys that did not
COMPARED_CHECK = "The trial was compared with the live model"
GUARD_CHECK = "Not significantly worse in"  # followed by a metric and a slice
FLOOR_CHECK = "Reaches the floor for"  # followed by a metric
ALL_ROWS, HEAD_INTENTS, TAIL_INTENTS = "all rows", "head intents", "tail intents"

_TITLES = {
    "accuracy": "accuracy",
    "in_scope_accuracy": "in-scope accuracy",
    "best_intent_accuracy": "best-intent accuracy",
    "unk_recall": "UNK recall",
    "click_through": "click-through",
    "satisfaction": "satisfaction",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
}


def title_of(metric: str) -> str:
    """Return a metric's name as people read it, such as "MRR@6" for "mrr@6"."""
    return _TITLES.get(metric, metric.upper())


class Comparison(Document):
    """The candidate's score and another model's, for one metric on one slice of the holdout."""

    rows_name: str
    rows: int
    metric: str
    candidate: float
    rival: float
    low: float
    high: float
    """`low` and `high` are the confidence interval of the candidate's score minus the rival's."""

    @property
    def lead(self) -> float:
        return self.candidate - self.rival

    @property
    def is_clear_win(self) -> bool:
        return self.low > 0


class Refusals(Document):
    """What the candidate's UNK answers cost, where models were compared by their best intents."""

    unk_share: float
    """The fraction of the traffic that is taken to have no known intent."""
    rows: int
    """The number of held-out turns that have an intent."""
    lost: float
    """The fraction of the turns with an intent that got UNK, though their best intent was right."""

    @property
    def most_gained(self) -> float:
        """The same fraction at which refusing every unknown turn would just make up for it."""
        return self.unk_share / (1 - self.unk_share)


class Band(Document):
    """The scores on the holdout rows whose intents are about equally common."""

    name: str
    intents: int
    rows: int
    scores: dict[str, float]
    """Each model's main metric on these rows."""


class Confusion(Document):
    """A true intent, and a wrong answer that the candidate gave for it."""

    truth: str
    answer: str
    rows: int
    share: float
    """The fraction of that intent's rows that got this answer."""


class Case(Document):
    """A holdout row that only one of the candidate and the live model got right."""

    row: str
    truth: str
    live: str
    candidate: str


class Cases(Document):
    count: int
    examples: list[Case]


class Group(Document):
    """One group of the intent tree."""

    size: int
    intents: list[str]
    """The group's most frequent intents."""


class Names(Document):
    """A long list of names, stored as its length and its first few."""

    count: int
    some: list[str]


class TreeView(Document):
    """A summary of the candidate's intent tree, for the report."""

    intents: int
    group_count: int
    groups: list[Group]
    changes: dict[str, Names]
    """The intents that are new, gone or in another group, compared with the live model's tree."""


class Breakdown(Document):
    """The error analysis behind the scores. Every list is cut to a readable length."""

    bands: list[Band]
    mix: dict[str, dict[str, float]]
    """For each intent, its share of the true labels and of each model's top answers."""
    confusions: list[Confusion]
    fixed: Cases | None
    broken: Cases | None
    tree: TreeView


class FailedCase(Document):
    """A row of `gate.must_pass` that a model got wrong."""

    file: str
    """The name of the file, without its folder."""
    number: int
    """The row's number in that file, from 1 and not counting the header."""
    row: str
    """Its masked text or features. Empty once it is erased, or its run is old."""
    truth: str
    answer: str
    """The model's first answer."""
    rank: int | None
    """The place of the true intent among the answers. None if the model lacks that intent."""


class PinnedCases(Document):
    """A model's results on `gate.must_pass`."""

    file: str
    cases: int
    within: int
    """A case passes if its intent is among this many of the model's first answers."""
    failures: list[FailedCase]


class Evaluation(Document):
    """The scores of the candidate, the live model and the baselines on one holdout."""

    rows: int
    metrics: dict[str, dict[str, float]]
    """The scores, keyed by model or baseline and then by metric."""
    against_popularity: Comparison
    against_live: list[Comparison]
    """The comparisons with the live model, if any. The first is the main metric on all rows."""
    overconfidence: float = 0
    breakdown: Breakdown | None = None
    plausible_up_to: float | None = None
    """The highest main metric that is believed. Above it, the inputs must hold the label."""
    is_repair: bool = False
    """Whether the live model learned from days that were since corrected or set aside."""
    intents_changed: bool = False
    """Whether the candidate was trained because intents were renamed or retired."""
    against_anchor: Comparison | None = None
    anchor_version: str | None = None
    """The live model's anchor: an earlier version that the candidate must keep up with too."""
    next_anchor: Anchor | None = None
    """The anchor that the candidate is stored with."""
    refusals: Refusals | None = None
    pinned: PinnedCases | None = None

    @property
    def clearly_beats_live(self) -> bool:
        return bool(self.against_live) and self.against_live[0].is_clear_win


class Check(Document):
    """One of the gate's conditions: a measured value, and the limit that it must keep to."""

    name: str
    measure: str
    """A description of what `value` measures."""
    value: float
    must_be: Literal[">", "≥", "≤"]
    limit: float
    comparison: Comparison | None = None
    """The comparison that the value comes from, if any."""

    @property
    def passed(self) -> bool:
        """Whether the value keeps to the limit. NaN always fails."""
        value, limit = self.value, self.limit
        return {">": value > limit, "≥": value >= limit, "≤": value <= limit}[self.must_be]


class Verdict(Document):
    """The gate's result. A candidate passes only if it passes every check."""

    checks: list[Check]
    note: str | None = None
    """Why the live model counted for less than usual, or not at all."""
    pinned: PinnedCases | None = None

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return bool(self.checks) and not self.failures
