"""The drift step's comparison by itself, and its peer, for replaying nights without training."""

import warnings

import pandas as pd
from evidently import Report
from evidently.metrics import ValueDrift

from askahead.data.period import Period
from askahead.data.snapshot import Snapshot
from askahead.drift.baseline import Baseline
from askahead.drift.check import measure_all
from askahead.drift.signal_tests import signal_tests
from askahead.protocols.task import Task

warnings.filterwarnings("ignore", "divide by zero")  # in the chi-squared test of the defaults

_NOT_WATCHED = {"request_id", "shop_id", "label_source", "user_id", "timestamp"}


def baseline_of(task: Task, snapshot: Snapshot) -> Baseline:
    period = Period.reference(snapshot, task.spec.drift.reference_days)
    return Baseline.of(period, task.monitoring.data_signals(period), 1, 0)


def drifted(task: Task, snapshot: Snapshot, baseline: Baseline) -> list[str]:
    period = Period.newest(snapshot, task.spec.drift.window_days)
    tests = list(signal_tests(task, period, task.monitoring.data_signals(period), baseline))
    return measure_all(tests, period)[0].drifted


def evidently_defaults(reference: pd.DataFrame, current: pd.DataFrame) -> list[str]:
    """The columns that Evidently flags with its own methods and thresholds.

    It is spared the columns that would abort it: those that either side lacks or leaves empty.
    """
    shared = reference.columns[reference.notna().any()].intersection(
        current.columns[current.notna().any()]
    )
    flagged = []
    for column in shared.difference(_NOT_WATCHED):
        sides = (frame[[column]].astype("category") for frame in (current, reference))
        (test,) = Report([ValueDrift(column=column)], include_tests=True).run(*sides).tests_results
        if test.status.value == "FAIL":
            flagged.append(column)
    return flagged
