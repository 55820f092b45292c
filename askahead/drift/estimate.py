"""Estimates the live model's accuracy without labels.

For a calibrated model, the mean confidence of the top answer equals its expected accuracy.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.data.period import Period
from askahead.data.snapshot import Rows, Snapshot
from askahead.records.drift import Estimate
from askahead.scoring.scorer import Scorer

_MOST_ROWS = 3_000


@dataclass(frozen=True)
class Answers:
    """A model's top answer for each of some rows."""

    rows: Rows
    intents: NDArray[np.object_]
    confidence: NDArray[np.float32]
    right: NDArray[np.bool_]

    @classmethod
    def of(cls, model: Scorer, snapshot: Snapshot, rows: Rows) -> Self:
        """Run the model on a sample of `rows`, which must not be empty."""
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
        batches = model.scores(snapshot.examples, rows, snapshot)
        best, confidence = zip(*((s.argmax(axis=1), s.max(axis=1)) for s in batches), strict=True)
        intents = np.array(model.intents, object)[np.concatenate(best)]
        labels = np.array(snapshot.examples.column("intent", rows).tolist(), object)
        return cls(rows, intents, np.concatenate(confidence), intents == labels)


def estimates(answers: Answers, period: Period, overconfidence: float) -> list[Estimate]:
    """Return each day's estimated accuracy, and its measured accuracy if it has labels."""
    days, labelled = period.days_of(answers.rows), period.snapshot.examples.labelled[answers.rows]

    def of_day(day: np.datetime64) -> Estimate:
        today = days == day
        checked = answers.right[today & labelled]
        return Estimate(
            day=day.item(),
            rows=today.sum(),
            expected=np.clip(answers.confidence[today].mean() - overconfidence, 0, 1),
            labelled=len(checked),
            actual=checked.mean() if len(checked) else None,
        )

    return [of_day(day) for day in np.unique(days)]
