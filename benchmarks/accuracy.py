"""One night through the installed command, scored with `predict` on the later rows, unlabelled.

python -m benchmarks.accuracy FOLDER --date 2016-05-22

FOLDER holds requests.parquet and perhaps events.parquet. Days end at midnight UTC.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import yaml


def askahead(*arguments: object) -> str:
    command = [sys.executable, "-m", "askahead", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--date", required=True)
    parser.add_argument("--until", help="the last day to score; for tuning, one before the test")
    parser.add_argument("--keys", type=yaml.safe_load, default={}, help="more of the spec, as YAML")
    options = parser.parse_args()

    data = {path.stem: str(path) for path in options.folder.glob("*.parquet")}
    requests = pd.read_parquet(data["requests"])
    days = requests["timestamp"].dt.strftime("%Y-%m-%d")
    later = requests[(days > options.date) & (days <= (options.until or days.max()))]

    with tempfile.TemporaryDirectory() as folder:
        spec, rows, output = (
            Path(folder, name) for name in ("s.yaml", "in.parquet", "out.parquet")
        )
        spec.write_text(yaml.dump({"name": "x", "task": "suggest", "data": data} | options.keys))
        started = time.perf_counter()
        outcome = json.loads(askahead("run", spec, "--date", options.date, "--json"))["outcome"]
        print(f"{outcome} in {time.perf_counter() - started:.0f} s")
        if outcome != "promoted":
            return
        later.drop(columns="intent").to_parquet(rows)
        askahead("predict", spec, rows, "--output", output)
        hits = pd.read_parquet(output).filter(like="intent_").to_numpy() == later[["intent"]].values

    print(
        f"{len(later):,} rows: HR@1 {hits[:, 0].mean():.4f}, HR@6 {hits.any(axis=1).mean():.4f}, "
        f"MRR@6 {(hits / range(1, 7)).sum(axis=1).mean():.4f}"
    )


if __name__ == "__main__":
    main()
