"""The rows on one side of a drift check."""

import datetime as dt
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from askahead.data.experience import Experience
from askahead.data.snapshot import Rows, Snapshot


@dataclass(frozen=True)
class Period:
    snapshot: Snapshot
    days: int
    rows: Rows
    labelled: Rows
    """They may reach further back, where labels come late."""
    untrained: Rows
    """Those on which the model's answers are not flattered by its having learned them."""

    @classmethod
    def newest(cls, snapshot: Snapshot, days: int, live: Experience | None = None) -> Self:
        """The last `days`, and the undated rows that the live model has not met."""
        table = snapshot.examples
        added = live.added(table) if live else np.zeros(0, np.int64)
        rows = np.union1d(added, snapshot.recent(days))
        labelled = np.union1d(added[table.labelled[added]], snapshot.newest_labels(days))
        return cls(snapshot, days, rows, labelled, live.untrained(table, rows) if live else rows)

    @classmethod
    def reference(cls, snapshot: Snapshot, days: int) -> Self:
        """A candidate's last `days`. Undated rows stand in only where there is no real traffic."""
        if not snapshot.info.last_day or snapshot.examples.undated.all():
            rows = snapshot.window(days)
            return cls(snapshot, days, rows, snapshot.window(days, labelled=True), rows)
        # After a silence the period reaches back to the last rows, or it would be empty.
        silent_days = (snapshot.info.date - snapshot.info.last_day).days
        period = cls.newest(snapshot, days + silent_days)
        if len(period.labelled):
            return period
        return replace(period, labelled=snapshot.window(days, labelled=True))

    def judged_on(self, holdout: Rows, model: Experience) -> Self:
        """Only from the holdout on are labelled and unlabelled rows in their true proportion."""
        later = self.rows[self.rows >= holdout[0]]
        return replace(self, untrained=model.untrained(self.snapshot.examples, later))

    @property
    def first_day(self) -> dt.date:
        return self.snapshot.first_of(self.days)

    def days_of(self, rows: Rows) -> NDArray[np.datetime64]:
        """An undated row counts as of the run's date."""
        table = self.snapshot.examples
        return np.where(
            table.undated[rows], np.datetime64(self.snapshot.info.date), table.days[rows]
        )

    def independent(self, rows: Rows) -> Rows:
        """One row of each conversation a day: its turns are alike, and would overstate evidence."""
        table = self.snapshot.examples
        if table.units is None:
            return rows
        shuffled = rows[np.argsort(table.fingerprints[rows], kind="stable")]
        keys = np.column_stack([table.units[shuffled], table.days[shuffled].view(np.int64)])
        return np.sort(shuffled[np.unique(keys, axis=0, return_index=True)[1]])
