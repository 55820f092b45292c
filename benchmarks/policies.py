"""Never retrain, retrain nightly, or retrain on drift: 60 real nights under each.

python -m benchmarks.policies FOLDER... --keep RESULTS [--plot FILE]

Each day is scored by the model that was live that morning. The real components run in this
process, so the compute is their processor time, without the imports of a step's start.
"""

import argparse
import contextlib
import datetime as dt
import functools
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from askahead.ingest.ingest import ingest
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.runners.arguments import Arguments
from askahead.scoring.scorer import rank
from benchmarks.suggest_problem import task_for
from benchmarks.tabulating import figure, once
from testkit.pipeline import run_components

POLICIES = ["on drift", "never", "nightly"]
DAYS_BEFORE, NIGHTS = 14, 60


def replay(folder: Path, policy: str, seed: int, device: str) -> dict:
    first = pd.read_parquet(next(folder.glob("requests*")))["timestamp"].min().date()
    dates = [first + dt.timedelta(DAYS_BEFORE - 1 + n) for n in range(NIGHTS + 1)]
    with tempfile.TemporaryDirectory() as scratch:
        training = {"seed": seed, "device": device, "warm_start": policy != "nightly"}
        task = task_for(folder, store=f"{scratch}/store", training=training)
        whole, store = ingest(task, dates[-1], Path(scratch, "whole")), Store(task.spec)
        ranks, nights, estimates = [], [], []
        for number, date in enumerate(dates[:-1]):
            if policy != "never" or not number:
                spec, force = task.spec.model_dump_json(), policy == "nightly"
                started = time.process_time()
                with contextlib.redirect_stdout(io.StringIO()):
                    run_id = run_components(Arguments(spec=spec, date=str(date), force=force))
                record = Runs(store).load(run_id)
                trained, shipped = bool(record.training), record.outcome == "promoted"
                nights.append((time.process_time() - started, trained, shipped))
                found = record.drift.estimates if record.drift else []
                estimates += [(e.labelled, e.expected, e.actual) for e in found if e.day == date]
            rows = whole.examples.between(dates[number + 1], dates[number + 1], labelled=True)
            with store.bundle(store.pointer().version) as bundle:
                ranks.append(
                    rank(task.inference.load_scorer(bundle), whole.examples, rows, whole).ranks
                )
    return {
        "ranks": np.concatenate(ranks),
        "nights": nights,
        "estimates": np.array(estimates, float),
    }


def plot(results: dict[str, dict[str, dict]], file: Path) -> None:
    import matplotlib.pyplot as plt

    picture, (panels,) = plt.subplots(
        1, len(results), figsize=(4 * len(results), 2.8), squeeze=False, layout="constrained"
    )
    for panel, (log, policies) in zip(panels, results.items(), strict=True):
        for policy, found in policies.items():
            point = found["nights"][:, 0].sum() / 60, 100 * (found["ranks"] <= 6).mean()
            panel.plot(*point, "o", color="#d9730d" if policy == "on drift" else "#5d6877")
            panel.annotate(policy, point, (0, 7), textcoords="offset points", ha="center")
        panel.set(title=log, xlabel=f"processor minutes in {NIGHTS} nights", ylabel="HR@6, %")
        panel.margins(0.2)
        panel.spines[["top", "right"]].set_visible(False)
    picture.savefig(file, dpi=110, bbox_inches="tight")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--keep", type=Path, required=True, help="a folder for each replay")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=POLICIES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()

    results: dict[str, dict[str, dict]] = {}
    print(f"| log | policy | trained | shipped | minutes | HR@1 | HR@6 |\n{'|---' * 7}|")
    for folder in options.folders:
        for policy in options.policies:
            job = functools.partial(replay, folder, policy, options.seed, options.device)
            found = once(options.keep, f"{folder.name} {policy}", options.seed, job)
            results.setdefault(folder.name, {})[policy] = found
            seconds, trained, shipped = found["nights"].sum(axis=0)
            hits = (figure((found["ranks"] <= k).mean()) for k in (1, 6))
            cells = [folder.name, policy, f"{trained:.0f}", f"{shipped:.0f}", f"{seconds / 60:.1f}"]
            print(f"| {' | '.join([*cells, *hits])} |", flush=True)
    for log, found in (
        (log, each["on drift"]) for log, each in results.items() if "on drift" in each
    ):
        rows, expected, actual = found["estimates"][found["estimates"][:, 0] >= 100].T
        noise = np.sqrt(2 / np.pi * actual * (1 - actual) / rows).mean()
        print(
            f"{log}, {len(rows)} days of 100 rows or more: estimate {expected.mean():.4f}, truth "
            f"{actual.mean():.4f}, mean gap {np.abs(expected - actual).mean():.4f}, of which "
            f"sampling alone would give {noise:.4f}"
        )
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
