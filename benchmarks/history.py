"""Writes the histories of a million users into a memory, loads it, and looks users up in it.

python -m benchmarks.history [--users 1000000] [--intents 2] [--events 8]

The data is simulated. Times are processor time, and each phase runs in a process of its own.
"""

import argparse
import datetime as dt
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import psutil
import yaml

from askahead.common.timeutil import DAY, start_of
from askahead.data import sql
from askahead.data.snapshot import Snapshot
from askahead.database.activity import Activity
from askahead.database.connection import Database
from askahead.ingest.ingest import ingest
from askahead.protocols.memory import MemoryInputs
from askahead.records.memory import DaysSetAside
from askahead.records.traffic import User
from askahead.tasks.lookup import load_task
from askahead.tasks.suggest.history_writing import write_history
from askahead.tasks.suggest.queries import SuggestQuery

DATE, DAYS, LOOK_UPS, MB = dt.date(2026, 5, 30), 90, 2_000, 10**6
END = start_of(DATE + dt.timedelta(1), dt.UTC)


def simulate(folder: Path, users: int, intents: int, events: int) -> None:
    with sql.connect() as db:
        for column, each, kinds in [("intent", intents, 7_000), ("event", events, 500)]:
            db.execute(
                f"""COPY (SELECT 'user ' || hash(n) % {users} AS user_id,
                                 make_timestamp({END} - 1 - (hash(n, 1) % {DAYS * DAY})::BIGINT)
                                     AS timestamp,
                                 '{column} ' || hash(n, 2) % {kinds} AS {column}
                          FROM range({users * each}) AS numbers(n))
                    TO {sql.literal(folder / f"{column}.parquet")}"""
            )
    data = {"requests": "intent.parquet", "events": "event.parquet"}
    (folder / "spec.yaml").write_text(
        yaml.safe_dump({"name": "a", "task": "suggest", "data": data})
    )
    ingest(load_task(folder / "spec.yaml"), DATE, folder / "snapshot")


def write(folder: Path) -> None:
    inputs = MemoryInputs(Snapshot(folder / "snapshot"), {}, DaysSetAside(), "salt")
    (memory := folder / "memory").mkdir()
    started = time.process_time()
    users = write_history(load_task(folder / "spec.yaml").spec, inputs, memory)
    seconds, size = time.process_time() - started, sum(p.stat().st_size for p in memory.iterdir())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"write: {users:,} users, {seconds:.0f} s, peak {peak:.1f} GiB, files {size / MB:.0f} MB")


def serve(folder: Path) -> None:
    task = load_task(folder / "spec.yaml")
    activity = Activity(Database(task.spec.database), "a")
    before, started = psutil.Process().memory_info().rss, time.process_time()
    history = task.memory.load_history(folder / "memory")
    held = psutil.Process().memory_info().rss - before
    print(f"load: {time.process_time() - started:.1f} s, holds {held / MB:.0f} MB")
    users = [User(None, f"user {number}") for number in range(LOOK_UPS)]
    for user in users:
        activity.add_events(user, [(END + 1, "event 1"), (END + 2, "event 2")])
    started = time.process_time()
    for user in users:
        history.find(SuggestQuery(), user, END + DAY // 2, activity, (), for_operator=True)
    print(f"look-up, with SQLite: {(time.process_time() - started) / LOOK_UPS * 1e3:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("users", 1_000_000), ("intents", 2), ("events", 8)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    sizes = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        for phase, options in [(simulate, sizes), (write, {}), (serve, {})]:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(phase, [Path(folder)], options)
                pool.close()
                pool.join()


if __name__ == "__main__":
    main()
