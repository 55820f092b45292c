"""A chain of warm starts, each beside a model that is trained afresh on the same split.

python -m benchmarks.warm_start FOLDER FIRST_NIGHT [--every 4] [--nights 4]
"""

import argparse
import contextlib
import datetime as dt
import io
import shutil
import tempfile
import time
from pathlib import Path

from askahead.records.evaluation import CANDIDATE
from askahead.registry import promotion
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.runners.arguments import Arguments
from askahead.tasks.suggest import warm_start
from benchmarks.suggest_problem import task_for
from benchmarks.tabulating import figure
from testkit.pipeline import run_components


def night(folder: Path, store: Path, date: dt.date, is_warm: bool) -> list[str]:
    """Train a candidate and make it live. Return its dev loss, holdout score and seconds."""
    spec = task_for(folder, store=str(store), training={"warm_start": is_warm}).spec
    started = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        run_id = run_components(Arguments(spec=spec.model_dump_json(), date=str(date), force=True))
    seconds, record = time.process_time() - started, Runs(Store(spec)).load(run_id)
    promotion.promote(Store(spec), record.candidate_version, "to go on from it", override=True)
    dev_loss = min(epoch.dev_loss for epoch in record.training.fit.epochs)
    score = record.evaluation.metrics[CANDIDATE]["mrr@6"]
    return [f"{dev_loss:.3f}", figure(score), f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("first", type=dt.date.fromisoformat)
    parser.add_argument("--every", type=int, default=4, help="days between retrains")
    parser.add_argument("--nights", type=int, default=4)
    options = parser.parse_args()
    warm_start.FEWEST_ROWS = 0  # since that limit follows from these figures
    print("| night | dev loss, warm / afresh | holdout MRR@6 | processor seconds |")
    with tempfile.TemporaryDirectory() as scratch:
        night(options.folder, chain := Path(scratch, "chain"), options.first, is_warm=False)
        for number in range(1, options.nights + 1):
            date = options.first + dt.timedelta(number * options.every)
            copy = shutil.copytree(chain, Path(scratch, str(date)))
            both = (
                night(options.folder, chain, date, True),
                night(options.folder, copy, date, False),
            )
            print(
                f"| {date} | {' | '.join(map(' / '.join, zip(*both, strict=True)))} |", flush=True
            )


if __name__ == "__main__":
    main()
