"""A small simulated bot with its spec, logs and store in one folder."""

import datetime as dt
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import yaml
from askahead.components.build_features import build_features
from askahead.components.cluster_intents import cluster_intents
from askahead.components.deploy import deploy
from askahead.components.detect_drift import detect_drift
from askahead.components.evaluate import evaluate
from askahead.components.gate import gate
from askahead.components.ingest import ingest
from askahead.components.pretrain import pretrain
from askahead.components.report import report
from askahead.components.settle_canary import settle_canary
from askahead.components.train import train
from askahead.components.validate import validate

from askahead.demo.bot import Bot
from askahead.errors import AskaheadError
from askahead.night.launch import open_night
from askahead.night.runs import Runs
from askahead.release.store import Store
from askahead.tasks import load_task

ASKAHEAD = str(Path(sys.executable).with_name("askahead"))
SALE = {"sale": "coupon_problem"}
SMALL_MODEL = {"embedding_size": 16, "hidden_sizes": [32], "min_steps_per_epoch": 40}


def day(number):
    """Day 0 is a Monday."""
    return dt.date(2026, 3, 2) + dt.timedelta(number)


def askahead(*arguments, **options):
    command = [ASKAHEAD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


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
        """The real components in this process, which spares each step its imports.

        `before` maps a component's name to something that happens just before it runs.
        """
        night = open_night(self.task.spec, self.store, day(number), force)
        steps = [
            settle_canary,
            ingest,
            validate,
            detect_drift,
            build_features,
            pretrain,
            cluster_intents,
        ]
        with tempfile.TemporaryDirectory() as folder, suppress(AskaheadError):
            for step in [*steps, train, evaluate, gate, deploy]:
                (before or {}).get(step.python_func.__name__, lambda _: None)(Path(folder))
                names = step.python_func.__annotations__.keys() - {"night", "return"}
                artifacts = {name: SimpleNamespace(path=f"{folder}/{name}") for name in names}
                if step.python_func(night.model_dump_json(), **artifacts) is False:
                    break
        report.python_func(night.model_dump_json())
        return Runs(self.store).load(night.run_id)


def shuffle_labels(requests):
    return requests.assign(intent=requests["intent"].sample(frac=1, random_state=0).to_numpy())
