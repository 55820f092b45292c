"""How often the trigger fires over a real log, if every retrain goes live.

python -m benchmarks.replay SPEC
"""

import argparse
import collections
import datetime as dt
import tempfile
from pathlib import Path

import pandas as pd

from askahead.data.snapshot import Snapshot
from askahead.ingest.ingest import ingest
from askahead.tasks.lookup import load_task, task_from
from benchmarks.drift_step import baseline_of, drifted, evidently_defaults
from testkit.shop import frame_of


def as_of(whole: Snapshot, date: dt.date) -> Snapshot:
    """Every window ends at the snapshot's date, so one ingest serves all nights."""
    whole.info.date = whole.info.last_day = date
    return whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=Path)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    given = load_task(options.spec).spec.model_dump()
    task = task_from(given | {"training": {"window_days": 3_650}})  # so that all rows have features
    reference_days = task.spec.drift.reference_days

    with tempfile.TemporaryDirectory() as folder:
        whole = ingest(task, None, Path(folder))
        rows = frame_of(whole.examples).drop(columns=["day", "row_order", "known_at"])
        dates = pd.date_range(whole.examples.days[0], whole.info.date).date
        first, *nights = dates[reference_days - 1 :]

        baseline = baseline_of(task, as_of(whole, first))
        fired, causes = 0, collections.Counter()
        for date in nights:
            if names := drifted(task, as_of(whole, date), baseline):
                fired += 1
                causes.update(names)
                baseline = baseline_of(task, whole)
        print(f"askahead fired on {fired} of {len(nights)} nights: {dict(causes.most_common())}")
        if options.no_peer:
            return

        reference, fired = rows.iloc[as_of(whole, first).recent(reference_days)], 0
        for date in nights:
            if evidently_defaults(reference, rows.iloc[as_of(whole, date).recent(1)]):
                fired += 1
                reference = rows.iloc[whole.recent(reference_days)]
        print(f"Evidently's defaults flagged a column on {fired} of {len(nights)} nights")


if __name__ == "__main__":
    main()
