"""False and missed retrains on simulated nights, beside Evidently's defaults.

python -m benchmarks.trigger --rows 500
"""

import argparse
import datetime as dt
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from askahead.drift.baseline import Baseline
from askahead.ingest.ingest import ingest
from askahead.tasks.lookup import task_from
from benchmarks.drift_step import baseline_of, drifted, evidently_defaults

FIRST_DAY = dt.date(2026, 1, 5)
REFERENCE_DAYS = 14
NIGHTS_AFTER_RETRAIN = 3

Edit = Callable[[pd.DataFrame], pd.DataFrame]


def unchanged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows


def in_part(column: str, share: float, value: object) -> Edit:
    return lambda rows: rows.assign(
        **{column: rows[column].mask(rows.index < share * len(rows), value)}
    )


CHANGES: dict[str, Edit] = {  # the column that each edit changes, named for what happens to it
    "appears": lambda rows: rows.assign(appears=rows["vanishes"]),
    "vanishes": lambda rows: rows.drop(columns="vanishes"),
    "turns_90%_null": in_part("turns_90%_null", 0.9, None),
    "quarter_to_new_value": in_part("quarter_to_new_value", 0.25, "brand new"),
    "quarter_to_old_value": in_part("quarter_to_old_value", 0.25, "v5"),
}


class World:
    """Sparse, long-tailed features whose distributions never change unless an edit says so."""

    def __init__(self, folder: Path, features: int, rows: int, seed: int) -> None:
        self._folder, self._rows, self._seed = folder, rows, seed
        random = np.random.default_rng(seed)
        self._features = {  # the share of rows that hold each, and how many values it has
            "vanishes": (0.2, 5),
            "turns_90%_null": (0.2, 5),
            "quarter_to_new_value": (1.0, 50),
            "quarter_to_old_value": (1.0, 50),
        }
        for number in range(features - len(self._features)):
            share, values = np.exp(random.uniform(np.log([0.003, 2]), np.log([1, 2000])))
            self._features[f"f{number}"] = (share, int(values))
        spec = {"name": "x", "task": "suggest", "data": {"requests": "requests"}}
        self.task = task_from(spec, folder)
        (folder / "requests").mkdir()

    def day(self, number: int) -> pd.DataFrame:
        random = np.random.default_rng([self._seed, number])

        def draw(share: float, values: int) -> pd.Series:
            odds = np.cumsum(1 / np.arange(1, values + 1))
            codes = np.searchsorted(odds, random.random(self._rows) * odds[-1])
            names = pa.array([f"v{value}" for value in range(values)])
            return names.take(pa.array(codes, mask=random.random(self._rows) > share)).to_pandas()

        columns = {"user_id": draw(1, 5000), "intent": draw(1, 300)}
        columns |= {name: draw(*shape) for name, shape in self._features.items()}
        return pd.DataFrame(columns | {"timestamp": pd.Timestamp(_date(number))})

    def snapshot(self, numbers: range, edits: dict[int, Edit]):
        """Through the real ingest, which is given just the days that the step looks at."""
        for old in (self._folder / "requests").iterdir():
            old.unlink()
        for number in numbers:
            rows = pa.Table.from_pandas(edits.get(number, unchanged)(self.day(number)))
            pq.write_table(rows, self._folder / "requests" / f"{number:03}.parquet")
        return ingest(self.task, _date(numbers[-1]), self._folder / "snapshot")

    def go_live(self, number: int, edits: dict[int, Edit]) -> Baseline:
        days = range(number + 1 - REFERENCE_DAYS, number + 1)
        return baseline_of(self.task, self.snapshot(days, edits))

    def night(self, number: int, baseline: Baseline, edit: Edit = unchanged) -> list[str]:
        snapshot = self.snapshot(range(number, number + 1), {number: edit})
        return drifted(self.task, snapshot, baseline)


def _date(number: int) -> dt.date:
    return FIRST_DAY + dt.timedelta(number)


def all_changes(rows: pd.DataFrame) -> pd.DataFrame:
    for edit in CHANGES.values():
        rows = edit(rows)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500, help="a day")
    parser.add_argument("--features", type=int, default=600)
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--peer-nights", type=int, default=3, help="Evidently's defaults are slow")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        world = World(Path(folder), options.features, options.rows, options.seed)
        first = REFERENCE_DAYS
        baseline = world.go_live(first - 1, {})
        started = time.perf_counter()
        quiet = [world.night(first + night, baseline) for night in range(options.nights)]
        seconds = (time.perf_counter() - started) / options.nights
        print(f"askahead: {sum(map(bool, quiet))} false retrains in {options.nights} quiet nights")
        print(f"  {seconds:.1f} s a night, with simulating and ingesting the day", flush=True)

        flagged = world.night(first, baseline, all_changes)
        retrained = world.go_live(first, {first: all_changes})
        later = range(first + 1, first + 1 + NIGHTS_AFTER_RETRAIN)
        again = {name for number in later for name in world.night(number, retrained, all_changes)}
        for name in CHANGES:
            print(f"  {name}: first night {name in flagged}, again {name in again}", flush=True)

        reference = pd.concat(map(world.day, range(first)), ignore_index=True)
        for night in range(options.peer_nights):
            columns = evidently_defaults(reference, world.day(first + night))
            print(f"Evidently's defaults, quiet night {night + 1}: {len(columns)} columns flagged")
        columns = evidently_defaults(reference, all_changes(world.day(first)))
        print(f"  of the changes they flag: {[name for name in CHANGES if name in columns]}")


if __name__ == "__main__":
    main()
