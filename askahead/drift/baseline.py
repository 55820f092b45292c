"""What a version remembers of its last days, so that later nights can be compared with them."""

import datetime as dt
from collections.abc import Iterable
from typing import Self

import numpy as np

from askahead.common.document import Document
from askahead.data.period import Period
from askahead.data.signal import View
from askahead.drift.profiles import Profile

BASELINE_FILE = "baseline.json"


class Baseline(Document):
    profiles: list[Profile]
    rows_by_day: dict[dt.date, int]
    holdout_rows: int
    holdout_score: float
    """The version's main metric on its holdout."""
    overconfidence: float = 0
    """How far its first score ran ahead of its accuracy there."""
    reliance: dict[str, float] | None = None
    """By the key of a view's name."""
    learned_until: dt.date | None = None
    """The later days went mostly to the holdout."""

    @classmethod
    def of(
        cls, period: Period, views: Iterable[View], holdout_rows: int, holdout_score: float
    ) -> Self:
        days, rows = np.unique(period.days_of(period.rows), return_counts=True)
        return cls(
            profiles=[Profile.of(view) for view in views if len(view.cells)],
            rows_by_day=dict(zip(days.tolist(), rows.tolist(), strict=True)),
            holdout_rows=holdout_rows,
            holdout_score=holdout_score,
            learned_until=period.learned_until,
        )
