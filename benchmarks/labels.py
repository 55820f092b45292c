"""How often the label check names a bad day on its own night, and how often a clean one.

python -m benchmarks.labels DATA [--trials 100]

Each log is ingested and sampled once. The check then judges it night by night, seeing no later
day. A trial spoils the labels of one random night of 100 rows or more.
"""

import argparse
import datetime as dt
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from askahead.ingest.ingest import ingest
from askahead.label_check.check import is_due, judge_days, samples
from askahead.tasks.lookup import task_from
from benchmarks.dated_logs import Log, logs_in
from testkit.label_faults import overwritten, shifted, shuffled

_FULL_DAY = 100


def overwritten_with(share: float, which: str):
    def fault(labels, random):
        new, commonest = -1, np.bincount(labels).argmax()
        label = {"a new": new, "an existing": random.choice(np.unique(labels))}.get(
            which, commonest
        )
        return overwritten(share, label)(labels, random)

    return fault


def partly_shuffled(share: float):
    def fault(labels, random):
        some, labels = random.permutation(len(labels)) < share * len(labels), labels.copy()
        labels[some] = random.permutation(labels[some])
        return labels

    return fault


FAULTS = {
    "shuffled": shuffled,
    "shifted by a row": shifted,
    **{
        f"{share:.0%} set to {which} label": overwritten_with(share, which)
        for which in ("a new", "an existing", "the commonest")
        for share in (0.25, 0.4, 1)
    },
    **{
        f"{share:.0%} set to a new label": overwritten_with(share, "a new") for share in (0.15, 0.1)
    },
    **{f"{share:.0%} shuffled": partly_shuffled(share) for share in (0.5, 0.25)},
}


def days_of(log: Log) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        task = task_from(log.saved(Path(folder)) | {"training": {"window_days": 3_650}})
        snapshot = ingest(task, None, Path(folder, "snapshot"))
        rows = np.flatnonzero(snapshot.examples.labelled)
        (days,) = samples(task, snapshot, rows, np.unique(snapshot.examples.days).tolist())
    intents = [*next(iter(days.values())).intents, "other"]
    return {day: replace(sample, intents=intents) for day, sample in days.items()}


def night(days: dict, date: dt.date, known: dict) -> dict:
    seen = {day: sample for day, sample in days.items() if day <= date}
    due = {day: "" for day in seen if is_due(day, known.get(day), "", date)}
    return known | judge_days([seen], due, known, date, "")


def measure(log: Log, trials: int) -> dict[str, str]:
    days, before, verdicts, named = days_of(log), {}, {}, []
    nights = [day for day in days if day >= log.first_night]
    for date in days:
        before[date] = verdicts
        verdicts = night(days, date, verdicts)
        if date in nights and verdicts[date].suspect:
            named.append(date)
    found = {"clean days that are suspect": f"{len(named)} of {len(nights)}"}

    def named_in_trials(fault, dates: list[dt.date]) -> str:
        random, caught = np.random.default_rng(1), 0
        for date in random.choice(dates, trials):
            labels = fault(days[date].labels, random) % len(days[date].intents)
            spoilt = days | {date: replace(days[date], labels=labels)}
            caught += bool(night(spoilt, date, before[date])[date].suspect)
        return str(caught)

    full = [day for day in nights if len(days[day]) >= _FULL_DAY]
    found |= {name: named_in_trials(fault, full) for name, fault in FAULTS.items()}
    if len(small := [day for day in nights if day not in full]) > 5:
        for name in ("shuffled", "40% set to a new label"):
            found[f"a day of 20 to 99 rows, {name}"] = named_in_trials(FAULTS[name], small)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--trials", type=int, default=100)
    options = parser.parse_args()
    results = {name: measure(log, options.trials) for name, log in logs_in(options.data).items()}
    print(f"| case | {' | '.join(results)} |\n{'|---' * (len(results) + 1)}|")
    for case in dict.fromkeys(case for found in results.values() for case in found):
        print(f"| {case} | {' | '.join(found.get(case, '') for found in results.values())} |")


if __name__ == "__main__":
    main()
