"""Ingests a million requests from the server's log, and reports the time and the peak memory.

python -m benchmarks.server_log [--task interpret] [--requests 1000000] [--history 10] [--exported]

The traffic is simulated, and written straight into the database as the server would log it.
"""

import argparse
import datetime as dt
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from askahead.database.connection import Database
from askahead.database.tables import requests
from askahead.demo.bot import Bot
from askahead.demo.chats import day_of_chats
from askahead.ingest.ingest import ingest
from askahead.tasks.lookup import load_task

FIRST_DAY, DAYS = dt.date(2026, 3, 2), 50
_LAG = pd.Timedelta(minutes=1)


def suggest_day(date: dt.date, count: int, history: int) -> tuple[pd.DataFrame, Iterator[dict]]:
    """The day's export, and the requests that the bot sent a minute before each of its rows."""
    rows = Bot(users=200_000, seed=0).day(date, count, {})[0]
    features = rows.drop(columns=["request_id", "user_id", "timestamp", "intent"])
    times = (rows["timestamp"] - _LAG).dt.as_unit("us").astype(int)
    events = [f"view_{number}" for number in range(history)]
    logged = (
        {"time": at, "subject": f"/{user}", "label": intent}
        | {"query": {"user_id": user, "features": sent, "events": events}}
        for at, user, intent, sent in zip(
            times, rows["user_id"], rows["intent"], features.to_dict("records"), strict=True
        )
    )
    return rows, logged


def interpret_day(date: dt.date, count: int, _: int) -> tuple[pd.DataFrame, Iterator[dict]]:
    """The bot sends the whole dialogue again with each turn of the user."""
    rows = day_of_chats(date, count * 10 // 22)  # a chat has about 2.2 turns of its user

    def logged() -> Iterator[dict]:
        for name, turns in itertools.groupby(rows.itertuples(), lambda row: row.conversation_id):
            said = []
            for turn in turns:
                said = [*said, {"role": turn.role, "text": turn.text}]
                if turn.role == "user":
                    ids = {"conversation_id": name, "subject": f"/{name}", "label": turn.intent}
                    yield ids | {"time": turn.timestamp.value // 1_000, "query": {"turns": said}}

    return rows, logged()


def write_traffic(folder: Path, options: argparse.Namespace) -> Path:
    table, day = {"suggest": ("requests", suggest_day), "interpret": ("turns", interpret_day)}[
        options.task
    ]
    keys = {"name": "log", "task": options.task, "store": ".", "data": {table: table}}
    (spec := folder / "spec.yaml").write_text(yaml.safe_dump(keys))
    (folder / table).mkdir()
    database, ids = Database(load_task(spec).spec.database), itertools.count()
    same = {"model": "log", "version": "v", "trial": False, "answer": "a", "shown": ["a"] * 6}
    for number in range(DAYS):
        rows, logged = day(
            FIRST_DAY + dt.timedelta(number), options.requests // DAYS, options.history
        )
        if options.exported or not number:
            rows.to_parquet(folder / table / f"{number}.parquet")
        with database.transaction(flushed=False) as connection:
            named = [
                same | each | {"request_id": f"{next(ids):032}", "label_source": "agent"}
                for each in logged
            ]
            connection.execute(requests.insert(), named)
    print(f"{next(ids):,} requests in the log")
    return spec


def measure(spec: Path) -> None:
    started = time.perf_counter()
    info = ingest(load_task(spec), FIRST_DAY + dt.timedelta(DAYS - 1), spec.with_name("out")).info
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{info.rows}, {info.log}: {time.perf_counter() - started:.1f} s, {peak:.2f} GiB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["suggest", "interpret"], default="suggest")
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--history", type=int, default=10, help="events sent with each request")
    parser.add_argument("--exported", action="store_true", help="an export has them all too")
    parser.add_argument("--keep", type=Path, help="an empty folder for the log")
    parser.add_argument("--measure", type=Path, metavar="SPEC", help="of a log that was kept")
    options = parser.parse_args()
    if options.measure:
        measure(options.measure)
        return
    with tempfile.TemporaryDirectory() as scratch:
        spec = write_traffic(options.keep or Path(scratch), options)
        subprocess.run([sys.executable, "-m", __spec__.name, "--measure", spec], check=True)


if __name__ == "__main__":
    main()
