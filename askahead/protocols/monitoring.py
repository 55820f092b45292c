"""The part of a task that says what to watch for drift, and what its labels depend on."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from askahead.data.period import Period
from askahead.data.signal import DriftSignal
from askahead.data.snapshot import Rows, Snapshot
from askahead.data.values import Instances
from askahead.records.drift import Topic


class FoundTopic(NamedTuple):
    topic: Topic
    rows: Rows
    """Its turns in the snapshot, the most typical first. In heavy traffic, a sample of them."""


class Monitoring(Protocol):
    def data_signals(self, period: Period) -> Iterable[DriftSignal]:
        """The signals in the data itself, such as each feature and the intents."""

    def inputs(self, snapshot: Snapshot, rows: Rows) -> Iterable[Instances]:
        """What these rows hold that bears on their labels, for the label check. No label may."""

    def model_signals(self, period: Period, bundle: Path) -> Iterable[DriftSignal]:
        """The signals that come from running a model on the data. By default there are none."""
        return ()

    def topics(
        self, period: Period, bundle: Path, reported: Sequence[Topic] = ()
    ) -> list[FoundTopic]:
        """The clusters of recent rows that fit no known intent. By default there are none.

        `reported` holds the topics of the last nights, to tell which of tonight's are news.
        """
        return []

    def feature_importance(self, bundle: Path, snapshot: Snapshot, rows: Rows) -> dict[str, float]:
        """How much a model relies on each of its optional inputs, by the signal's key."""
        return {}
