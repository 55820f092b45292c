"""The three public logs on which the label check is measured, each with a spec."""

import datetime as dt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

_CHATS_A_DAY = 40


class Log(NamedTuple):
    rows: pd.DataFrame
    table: str
    spec: dict
    first_night: dt.date
    """The check's constants were chosen on the days before this one."""

    def saved(self, folder: Path, rows: pd.DataFrame | None = None) -> dict:
        """Write the rows into a folder, and return a spec that reads them."""
        folder.mkdir(parents=True, exist_ok=True)
        (self.rows if rows is None else rows).to_parquet(file := folder / "rows.parquet")
        data = self.spec.get("data", {}) | {self.table: str(file)}
        return self.spec | {"name": "x", "store": str(folder / "store"), "data": data}


def logs_in(data: Path) -> dict[str, Log]:
    def requests(name: str, first_night: dt.date) -> Log:
        spec = {"task": "suggest", "data": {"events": str(data / name / "events.parquet")}}
        return Log(pd.read_parquet(data / name / "requests.parquet"), "requests", spec, first_night)

    return {
        "helpdesk": requests("helpdesk", dt.date(2016, 4, 18)),
        "completejourney": requests("completejourney", dt.date(2017, 3, 21)),
        "sgd": Log(_dated(data / "sgd"), "turns", {"task": "interpret"}, dt.date(2026, 4, 21)),
    }


def _dated(folder: Path) -> pd.DataFrame:
    """Deal the dialogues out to days, in a seeded random order."""
    turns = pd.read_parquet(folder / "extra.parquet")
    chats = np.random.default_rng(0).permutation(turns["conversation_id"].unique())
    days, slots = np.divmod(pd.Index(chats).get_indexer(turns["conversation_id"]), _CHATS_A_DAY)
    seconds = days * 86_400 + slots * 1_800 + 5 * (turns["turn"].to_numpy() + 1)
    start = pd.Timestamp("2026-01-01", tz="UTC")
    return turns.assign(timestamp=start + pd.to_timedelta(seconds, unit="s"))
