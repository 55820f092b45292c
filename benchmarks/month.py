"""The aDMSCN paper's month in one night, a quiet night and a warm retrain, through the command.

python -m benchmarks.month [--rows 33334] [--device cuda]
"""

import argparse
import datetime as dt
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.generator import FIRST_DAY, ROWS_A_DAY, write_days

DAYS = 30


def resident_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            total += process.memory_info().rss
    return total


def night(spec: Path, number: int, *options: str) -> None:
    date, started, peak = FIRST_DAY + dt.timedelta(number), time.perf_counter(), 0
    command = [sys.executable, "-m", "askahead", "run", spec, f"--date={date}", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        watched = psutil.Process(run.pid)
        while run.poll() is None:
            peak = max(peak, resident_bytes(watched))
            time.sleep(0.2)
        outcome = json.load(run.stdout)["outcome"]
    seconds = time.perf_counter() - started
    print(f"{outcome} in {seconds:.0f} s; all its processes held {peak / 2**30:.1f} GiB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS_A_DAY, help="a day")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the logs and the store")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        write_days(folder, range(DAYS + 1), options.rows)
        keys = {"name": "month", "task": "suggest"}
        keys |= {"data": {"requests": "requests", "events": "events"}}
        keys |= {"training": {"epochs": 1, "device": options.device}}
        (spec := folder / "month.yaml").write_text(yaml.safe_dump(keys))
        night(spec, DAYS - 1)
        night(spec, DAYS)
        night(spec, DAYS, "--force")


if __name__ == "__main__":
    main()
