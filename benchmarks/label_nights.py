"""Whole nights with a bad day, and with a real change, through the command of any release.

python -m benchmarks.label_nights DATA [--command PATH_TO_ASKAHEAD] [--only helpdesk ...]
"""

import argparse
import datetime as dt
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.dated_logs import Log, logs_in
from testkit.label_faults import in_table, overwritten, shuffled
from testkit.shop import ASKAHEAD

FAULTS = {"40% set to other": overwritten(0.4, "other"), "shuffled": shuffled}
_DAYS_BEFORE = dt.timedelta(14)


def run(command: str, log: Log, folder: Path, rows: pd.DataFrame, date: dt.date, *more) -> dict:
    small = {"model": {"preset": "tiny"}} if log.table == "turns" else {}
    (spec := folder / "spec.yaml").write_text(yaml.safe_dump(log.saved(folder, rows) | small))
    words = [command, "run", str(spec), "--date", str(date), "--json", *more]
    return json.loads(subprocess.run(words, capture_output=True, check=False).stdout)


def learned(folder: Path, version: str, day: dt.date) -> bool:
    manifest = json.loads((folder / f"store/x/versions/{version}/manifest.json").read_text())
    if "days" in manifest:
        return str(day) in manifest["days"]
    return pd.Timestamp(manifest["trained_until"], unit="us").date() >= day


def bad_day(command: str, name: str, log: Log, scratch: Path) -> None:
    """A first night, the bad day's night, and a forced retrain on the night after."""
    bad = log.first_night + dt.timedelta(1)
    rows = log.rows[log.rows["timestamp"].dt.date >= bad - _DAYS_BEFORE]
    on_day = rows["timestamp"].dt.date == bad
    (first := scratch / name).mkdir()
    assert run(command, log, first, rows, log.first_night)["outcome"] == "promoted"
    for case, fault in FAULTS.items():
        folder = shutil.copytree(first, scratch / f"{name} {case}")
        spoilt = pd.concat([rows[~on_day], in_table(fault)(rows[on_day])])
        own = run(command, log, folder, spoilt, bad)
        after = run(command, log, folder, spoilt, bad + dt.timedelta(1), "--force")
        cells = [
            name,
            case,
            "named" if str(bad) in own.get("suspect_days", []) else "not named",
            own["outcome"],
            after["outcome"],
            "yes" if learned(folder, after["live_version"], bad) else "no",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def real_change(command: str, log: Log, folder: Path) -> None:
    """`subcategory 174` is new on 9 March 2016, and is a third of the tickets from the 10th."""
    folder.mkdir()
    days = log.rows["timestamp"].dt.date
    for date in pd.date_range("2016-03-06", "2016-03-20").date:
        found = run(command, log, folder, log.rows[days <= date], date)
        print(date, found["outcome"], found.get("suspect_days", ""), found["drifted"], flush=True)
        if date < dt.date(2016, 3, 9):
            continue
        asked, answers = folder / "asked.csv", folder / "answers.csv"
        log.rows[days == date + dt.timedelta(1)].drop(columns="intent").to_csv(asked, index=False)
        words = [command, "predict", folder / "spec.yaml", asked, "--output", answers]
        subprocess.run(words, capture_output=True, check=True)
        if (pd.read_csv(answers) == "subcategory 174").any(axis=1).mean() > 0.5:
            return print(f"From the night of {date}, most of the next day's users are offered it.")
    return print("The change is not live yet.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--command", default=ASKAHEAD)
    parser.add_argument("--only", nargs="+", help="logs, or 'change'")
    options = parser.parse_args()
    logs = logs_in(options.data)
    with tempfile.TemporaryDirectory() as scratch:
        print("| log | fault | that night | its outcome | the forced night | learned |")
        for name in options.only or [*logs, "change"]:
            if name == "change":
                real_change(options.command, logs["helpdesk"], Path(scratch, name))
            else:
                bad_day(options.command, name, logs[name], Path(scratch))


if __name__ == "__main__":
    main()
