"""What a version remembers of its last days, so that later nights can be compared with them."""

import datetime as dt
from typing import Self

import numpy as np

from askahead.data.snapshot import Snapshot
from askahead.documents import Document
from askahead.drift.views import Profile
from askahead.task import Task

BASELINE_FILE = "baseline.json"


class Baseline(Document):
    profiles: list[Profile]
    rows_by_day: dict[dt.date, int]
    holdout_rows: int
    holdout_score: float
    """The version's main metric on its holdout."""

    @classmethod
    def of(cls, task: Task, snapshot: Snapshot, holdout_rows: int, holdout_score: float) -> Self:
        # After a silence the window reaches back to the last rows, or it would be empty.
        silent_days = (snapshot.info.date - max(snapshot.info.rows_by_day)).days
        window = task.spec.drift.reference_days + silent_days
        views = task.drift_views(snapshot, window)
        days, rows = np.unique(snapshot.examples.days[snapshot.recent(window)], return_counts=True)
        return cls(
            profiles=[Profile.of(view) for view in views if len(view.cells)],
            rows_by_day=dict(zip(days.tolist(), rows.tolist(), strict=True)),
            holdout_rows=holdout_rows,
            holdout_score=holdout_score,
        )
