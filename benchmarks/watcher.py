"""The pipeline's drift step by itself, for replaying many nights without training."""

import datetime as dt
from collections.abc import Iterable

import pandas as pd
from evidently import Report
from evidently.metrics import DriftedColumnsCount

from askahead.data.snapshot import Snapshot
from askahead.drift.baseline import Baseline
from askahead.drift.check import measure_all
from askahead.drift.contrasts import contrast_views
from askahead.task import Task


class Watcher:
    """Any night can be cut from one snapshot, since every window ends at the snapshot's date."""

    def __init__(self, task: Task, snapshot: Snapshot) -> None:
        self._task = task
        self._snapshot = snapshot

    def go_live(self, date: dt.date) -> None:
        self._baseline = Baseline.of(self._task, self._on(date), 1, 0)

    def drifted(self, date: dt.date) -> list[str]:
        snapshot = self._on(date)
        contrasts = list(contrast_views(self._task, snapshot, self._baseline))
        return measure_all(contrasts, snapshot, 1)[0].drifted

    def _on(self, date: dt.date) -> Snapshot:
        self._snapshot.info.date = date
        self._snapshot.info.rows_by_day = {date: 1}
        return self._snapshot


def evidently_defaults(reference: pd.DataFrame, current: pd.DataFrame) -> int:
    """How many columns Evidently flags with no settings. It raises on an empty column."""
    (result,) = Report([DriftedColumnsCount()]).run(current, reference).dict()["metrics"]
    return int(result["value"]["count"])


def days(first: dt.date, count: int) -> Iterable[dt.date]:
    return (first + dt.timedelta(n) for n in range(count))
