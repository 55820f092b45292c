"""The rows on one side of a drift check: the reference period, or the newest days."""

import datetime as dt
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.data.split import Split
from askahead.data.trained_rows import TrainedRows

# A day counts as learned if the model trained on this fraction of its rows. A retrain for drift
# trains on half of the day that drifted.
_LEARNED_SHARE = 1 / 3


@dataclass(frozen=True)
class Period:
    """A span of days in a snapshot, with the rows that a drift check reads from it."""

    snapshot: Snapshot
    days: int
    rows: Rows
    labelled: Rows
    """The labelled rows. They may start earlier than `rows` if labels arrive late."""
    untrained: Rows
    """The rows that the model was not trained on, where its predictions are unbiased."""
    learned_until: dt.date | None = None
    """For a reference period, the last day that the model learned from."""

    @classmethod
    def newest(cls, snapshot: Snapshot, days: int, live: TrainedRows | None = None) -> Self:
        """Select the last `days` days, and the undated rows that are new to the live model."""
        table = snapshot.examples
        added = _unpicked(table, live.added(table)) if live else np.zeros(0, np.int64)
        rows = np.union1d(added, snapshot.recent(days))
        newest = _unpicked(table, snapshot.newest_labels(days))
        labelled = np.union1d(added[table.labelled[added]], newest)
        return cls(snapshot, days, rows, labelled, live.untrained(table, rows) if live else rows)

    @classmethod
    def reference(cls, snapshot: Snapshot, days: int) -> Self:
        """Select the last `days` days of data. Undated rows are used only for lack of traffic."""
        table = snapshot.examples
        labelled = _unpicked(table, snapshot.window(days, labelled=True))
        if not snapshot.info.last_day or table.undated.all():
            rows = _unpicked(table, snapshot.window(days))
            return cls(snapshot, days, rows, labelled, rows)
        # After days with no rows, the period extends back to the last rows, or it would be empty.
        silent_days = (snapshot.info.date - snapshot.info.last_day).days
        period = cls.newest(snapshot, days + silent_days)
        return period if len(period.labelled) else replace(period, labelled=labelled)

    @classmethod
    def of_candidate(cls, snapshot: Snapshot, days: int, split: Split, model: TrainedRows) -> Self:
        """Select the last `days` days that a candidate learned from, and the later holdout days."""
        period = cls.reference(snapshot, days)
        dates, trained = np.unique(period.days_of(split.train), return_counts=True)
        left_out = np.setdiff1d(np.flatnonzero(snapshot.examples.labelled), split.train)
        held_out = np.sort(period.days_of(np.setdiff1d(left_out, split.dev)))
        judged = held_out.searchsorted(dates, "right") - held_out.searchsorted(dates, "left")
        until = max(dates[trained >= _LEARNED_SHARE * (trained + judged)].tolist(), default=None)
        if until and (last := snapshot.info.last_day) and until < last:
            period = cls.reference(snapshot, days + (last - until).days)
        # Only from the holdout on are labelled and unlabelled rows in their true proportion.
        later = model.untrained(snapshot.examples, period.rows[period.rows >= split.holdout[0]])
        return replace(period, untrained=later, learned_until=until)

    @property
    def first_day(self) -> dt.date:
        return self.snapshot.first_of(self.days)

    def days_of(self, rows: Rows) -> NDArray[np.datetime64]:
        """Return each row's date, using the run's date for an undated row."""
        table = self.snapshot.examples
        return np.where(
            table.undated[rows], np.datetime64(self.snapshot.info.date), table.days[rows]
        )

    def independent(self, rows: Rows) -> Rows:
        """Keep one row per group and day.

        The turns of a conversation are correlated, so counting them all would overstate evidence.
        """
        table = self.snapshot.examples
        shuffled = rows[np.argsort(table.fingerprints[rows], kind="stable")]
        keys = np.column_stack([table.group_ids[shuffled], table.days[shuffled].view(np.int64)])
        return np.sort(shuffled[np.unique(keys, axis=0, return_index=True)[1]])


def _unpicked(table: Table, rows: Rows) -> Rows:
    """Leave out what the review queue picked, which would always look like drift."""
    return rows[~table.is_reviewed[rows]]
