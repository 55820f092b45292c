"""A small simulated bot with its spec, logs and store in one folder."""

import datetime as dt
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from typer.testing import CliRunner

from askahead.cli.app import app
from askahead.demo.bot import Bot
from askahead.night.opening import open_night
from askahead.night.trial import plan_trial
from askahead.records.exclusions import Ruling
from askahead.records.run import Launcher
from askahead.registry.runs import Runs
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store
from askahead.runners.arguments import Arguments
from askahead.spec.yaml_loader import read_spec_file
from askahead.storage.connect import open_storage
from askahead.tasks.lookup import load_task
from testkit.pipeline import run_components

ASKAHEAD = str(Path(sys.executable).with_name("askahead"))
SALE = {"sale": "coupon_problem"}
SMALL_MODEL = {"embedding_size": 16, "hidden_sizes": [32], "min_steps_per_epoch": 40}


def day(number):
    """Day 0 is a Monday."""
    return dt.date(2026, 3, 2) + dt.timedelta(number)


def askahead(*arguments, **options):
    words = [ASKAHEAD, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def command(*arguments):
    """The same in this process, where it starts at once and a test can stand in for parts."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return result


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.spec_path = folder / "shop.yaml"
        self._bot = Bot(users=300, seed=1)
        if not self.spec_path.exists():
            for table in ("requests", "events"):
                (folder / table).mkdir(parents=True)
            self.spec_path.write_text("name: shop\ntask: suggest\n")
            self.configure(data={"requests": "requests", "events": "events"}, model=SMALL_MODEL)

    @classmethod
    def of(cls, spec_path):
        shop = cls.__new__(cls)
        shop.folder, shop.spec_path = spec_path.parent, spec_path
        return shop

    def configure(self, **keys):
        self.spec_path.write_text(yaml.safe_dump(yaml.safe_load(self.spec_path.read_text()) | keys))
        return self

    def log_days(self, numbers, campaigns=SALE, rows=500, edit=lambda requests: requests):
        for number in numbers:
            requests, events = self._bot.day(day(number), rows, campaigns)
            edit(requests).to_parquet(self.log(number))
            events.to_parquet(self.log(number, "events"))
        return self

    def log(self, number, table="requests"):
        return self.folder / table / f"{day(number)}.parquet"

    def rows(self, number):
        return pd.read_parquet(self.log(number))

    @property
    def task(self):
        return load_task(self.spec_path)

    @property
    def store(self):
        return Store(self.task.spec)

    def stored(self):
        """The pointer and every version, byte for byte."""
        storage = self.store.storage
        return {key: storage.read(key) for key in ["live.json", *storage.list_keys("versions/")]}

    def night(self, number, force=False, before=None):
        given = Arguments(spec=self.task.spec.model_dump_json(), date=str(day(number)), force=force)
        return Runs(self.store).load(run_components(given, before=before))

    def trial(self, number, settings=(), before=None):
        """`settings` maps dotted keys to values. The launcher opens a trial's record."""
        spec, trial = plan_trial(read_spec_file(self.spec_path), self.folder, dict(settings))
        night = open_night(spec, self.store, day(number), False, Launcher(), trial)
        return Runs(self.store).load(run_components(Arguments.of(night), before=before))

    def rule(self, action, first, last=None):
        """`exclude` or `include` some days. An included day passes the label check."""
        days = {"first": day(first), "last": day(first if last is None else last)}
        SetAside(self.store).add_ruling(Ruling(action=action, **days, reason="a test"))
        return self

    def move_to(self, prefix):
        """Puts the logs, the store as it is, and all later versions into a bucket."""
        storage = open_storage(prefix)
        for path in filter(Path.is_file, self.folder.rglob("[!.]*")):
            storage.write(path.relative_to(self.folder).as_posix(), path.read_bytes())
        tables = yaml.safe_load(self.spec_path.read_text())["data"]
        return self.configure(store=f"{prefix}/store", data={t: f"{prefix}/{t}" for t in tables})


def frame_of(table):
    features = {f"feature:{key}": table.feature(key).to_pandas() for key in table.features}
    return pd.read_parquet(table.path).assign(**features)
