"""The time and peak memory of `evaluate`, `predict` and `compare` with 7,000 intents.

python -m benchmarks.scoring FOLDER [--days 30] [--commands evaluate predict compare]

The rows are a simulated month, which is also in the spec's data, so each has its history and its
counts. A small model trains for one epoch on the two days before, each of which has every intent.
A second run takes the model and the rows that FOLDER has.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import yaml

from askahead.registry.store import Store
from askahead.tasks.lookup import load_task
from benchmarks import generator

ASKAHEAD = [sys.executable, "-m", "askahead"]
MODEL = {"embedding_size": 16, "hidden_sizes": [32], "cross_layers": 1, "trace_length": 10}


def trained(folder: Path) -> tuple[Path, str]:
    """Return the spec and its one version, which need not have passed the gate."""
    if not (spec := folder / "month.yaml").exists():
        generator.write_days(folder, range(1), 3 * generator.INTENTS)
        requests = pq.read_table(path := folder / "requests" / f"{generator.FIRST_DAY}.parquet")
        rounds, intents = np.divmod(np.arange(len(requests)), generator.INTENTS)
        times = requests["timestamp"].to_numpy() - (rounds == 0).astype("m8[D]")
        requests = requests.drop_columns(["intent", "timestamp"])
        requests = requests.append_column("intent", generator.named("intent ", intents))
        pq.write_table(requests.append_column("timestamp", [times]), path)
        keys = {"name": "month", "task": "suggest", "model": MODEL, "training": {"epochs": 1}}
        keys["data"] = {"requests": "requests", "events": "events"}
        spec.write_text(yaml.safe_dump(keys))
        subprocess.run([*ASKAHEAD, "run", spec, f"--date={generator.FIRST_DAY}"], check=False)
    return spec, Store(load_task(spec).spec).versions()[0]


def measure(name: str, *words: object) -> None:
    started = time.perf_counter()
    with subprocess.Popen([*ASKAHEAD, name, *map(str, words)]) as process:
        _, status, used = os.wait4(process.pid, 0)
    print(
        f"{name}: exit status {status}, {used.ru_maxrss / 2**20:.2f} GiB at most, "
        f"{used.ru_utime + used.ru_stime:.0f} processor seconds, "
        f"{time.perf_counter() - started:.0f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=30, choices=range(1, 31), metavar="DAYS")
    parser.add_argument("--commands", nargs="*", default=["evaluate", "predict", "compare"])
    options = parser.parse_args()
    (spec, version), days = trained(folder := options.folder), range(1, options.days + 1)
    if not (scored := folder / f"{options.days}-days").exists():
        generator.write_days(folder, days, generator.ROWS_A_DAY)
        scored.mkdir()
        for path in sorted((folder / "requests").iterdir())[1 : options.days + 1]:
            (scored / path.name).symlink_to(path.absolute())
    arguments = {
        "evaluate": [scored, "--version", version],
        "predict": [scored, "--version", version, "--output", folder / "predicted.parquet"],
        "compare": [version, version, scored],
    }
    for name in options.commands:
        measure(name, spec, *arguments[name])


if __name__ == "__main__":
    main()
