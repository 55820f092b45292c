"""A small simulated bot with its spec, logs and store in one folder."""

import datetime as dt
import json
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import pandas as pd
import yaml
from kfp.dsl import Metrics
from typer.testing import CliRunner

from askahead.cli.app import app
from askahead.components.begin import begin
from askahead.components.build_features import build_features
from askahead.components.cluster_intents import cluster_intents
from askahead.components.deploy import deploy
from askahead.components.detect_drift import detect_drift
from askahead.components.evaluate import evaluate
from askahead.components.gate import gate
from askahead.components.ingest import ingest
from askahead.components.pretrain import pretrain
from askahead.components.profile_model import profile_model
from askahead.components.report import report
from askahead.components.settle_canary import settle_canary
from askahead.components.train import train
from askahead.components.validate import validate
from askahead.demo.bot import Bot
from askahead.errors import AskaheadError
from askahead.registry.runs import Runs
from askahead.registry.store import Store
from askahead.runners.arguments import Arguments
from askahead.storage.connect import open_storage
from askahead.tasks.lookup import load_task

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

    def move_to(self, prefix):
        """Puts the logs, the store as it is, and all later versions into a bucket."""
        storage = open_storage(prefix)
        for path in filter(Path.is_file, self.folder.rglob("[!.]*")):
            storage.write(path.relative_to(self.folder).as_posix(), path.read_bytes())
        tables = yaml.safe_load(self.spec_path.read_text())["data"]
        return self.configure(store=f"{prefix}/store", data={t: f"{prefix}/{t}" for t in tables})


STEPS = [settle_canary, ingest, validate, detect_drift, build_features, pretrain, cluster_intents]
STEPS += [train, evaluate, gate, profile_model, deploy]


def run_components(given, before=None):
    """The real components in this process, which spares each step its imports. Gives the run's id.

    `before` maps a component's name to something that happens just before it runs.
    """
    job = uuid.uuid4().hex
    night = begin.python_func(**given.model_dump(), job=job)
    with tempfile.TemporaryDirectory() as folder:
        with suppress(AskaheadError):
            for step in STEPS:
                (before or {}).get(step.python_func.__name__, lambda _: None)(Path(folder))
                if call(step, folder, night=night) is False:
                    break
        call(report, folder, spec=given.spec, run_id=given.run_id, job=job)
    return json.loads(night)["run_id"]


def call(step, folder, **parameters):
    names = step.python_func.__annotations__.keys() - {*parameters, "return"}
    return step.python_func(
        **parameters, **{name: Metrics(uri=f"{folder}/{name}") for name in names}
    )


def frame_of(table):
    features = {f"feature:{key}": table.feature(key).to_pandas() for key in table.features}
    return pd.read_parquet(table.path).assign(**features)


def shuffle_labels(requests):
    return requests.assign(intent=requests["intent"].sample(frac=1, random_state=0).to_numpy())
