"""A store whose nights are made from records alone, with no data and no training.

The versions are stored and released by the product's own code, but they cannot serve.
"""

import datetime as dt
import time
from contextlib import closing
from unittest import mock

import yaml

from askahead.database.connection import Database
from askahead.database.log import Log
from askahead.night.conclusion import conclude
from askahead.night.opening import open_night
from askahead.night.steps.deploy import release
from askahead.records.drift import Decision
from askahead.records.evaluation import POPULARITY_CHECK, Check, Comparison, Evaluation, Verdict
from askahead.records.manifest import Manifest
from askahead.records.run import DataUsed
from askahead.records.training import Epoch, Fit, TrainingSummary
from askahead.records.trial import ChangedSetting, Trial
from askahead.registry import canary
from askahead.registry.runs import Runs
from askahead.registry.store import Store, version_of
from askahead.reports.site import write_site
from askahead.tasks.lookup import load_task
from testkit.shop import command, day


class Releases:
    def __init__(self, folder, **keys):
        """`keys` go into the spec."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.spec_path, self.days = folder, folder / "shop.yaml", 0
        given = {"name": "shop", "task": "suggest", "data": {"requests": "requests"}} | keys
        self.spec_path.write_text(yaml.safe_dump(given))
        self.task = load_task(self.spec_path)
        self.spec, self.store = self.task.spec, Store(self.task.spec)

    def do(self, name, *arguments):
        """Run a command on the spec, as in `do("canary start", version)`."""
        return command(*name.split(), self.spec_path, *arguments)

    def night(self, passed=True, needs_canary=False, score=0.6, edit=None):
        """The next day's night, which trains a candidate. Returns its version.

        `edit` may change the night's record before the candidate is stored.
        """
        self.days += 1
        return self._run(passed, score, None, needs_canary, edit)

    def quiet_night(self, drift, ends=True):
        """The next day's night, which checks for drift and trains nothing. Returns its record."""
        self.days += 1
        record = self._open(retrain=False, rule="quiet", reason="Nothing drifted.")
        record.drift = drift
        if ends:
            conclude(self.spec, self.store, record)
        return record

    def trial(self, passed=True, score=0.6, dropout=0.3, edit=None):
        change = ChangedSetting(key="model.dropout", value=dropout, in_spec=0.1)
        return self._run(passed, score, Trial(changes=[change]), False, edit)

    def end_canary(self, action, actor="server"):
        """Have users' feedback call for `promote` or `withdraw`. Returns the entry, if any."""
        ending = mock.patch.object(canary, "conclusion", return_value=(action, "The users said."))
        with ending, closing(Database(str(self.folder / "feedback.db"))) as database:
            log = Log(database, self.spec.name)
            entry = canary.resolve_canary(self.spec, "click_through", self.store, log, actor)
        if entry:
            write_site(self.spec, self.store)
        return entry

    def _open(self, **decided):
        time.sleep(0.002)  # run ids sort by the millisecond
        store, live = self.store, self.store.pointer().version
        record = Runs(store).load(open_night(self.spec, store, day(self.days), True).run_id)
        record.decision = Decision(live_version=live, attempt="", new_rows=500, **decided)
        return record

    def _run(self, passed, score, trial, needs_canary, edit):
        date, store = day(self.days), self.store
        record = self._open(retrain=True, rule="forced", reason="The run was forced.")
        record.decision.needs_canary = needs_canary and record.decision.live_version is not None
        record.trial, version = trial, version_of(date, record.run_id)
        _judge(record, passed, score)
        if edit:
            edit(record)
        manifest = Manifest(
            version=version,
            date=date,
            run_id=record.run_id,
            trained_until=0,
            fingerprint="other" if trial else self.spec.fingerprint,
            intent_changes=self.spec.intents,
            passed_gate=passed,
            trial=trial is not None,
            trial_settings=trial,
            metrics={"mrr@6": score},
            days={date: "digest"},
        )
        (weights := self.folder / "model.onnx").write_text(version)
        store.add_version(manifest, [weights])
        record.candidate_version = version
        if passed and not trial:
            record.held_because = release(
                store, version, record.decision, record.run_id, self.spec.release
            )
        conclude(self.spec, store, record)
        return version


def _judge(record, passed, score):
    rival = score - 0.3 if passed else score + 0.1
    bounds = {"low": score - rival - 0.05, "high": score - rival + 0.05}
    lead = Comparison(
        rows_name="all rows", rows=200, metric="mrr@6", candidate=score, rival=rival, **bounds
    )
    check = {"measure": "The lowest plausible lead", "must_be": ">", "limit": 0}
    days = {"first_day": record.date - dt.timedelta(6), "last_day": record.date}
    epochs = [Epoch(train_loss=2, dev_loss=2.1), Epoch(train_loss=1, dev_loss=1.2)]
    record.data = DataUsed(
        tables={"requests": 900}, split="600 train, 100 dev", features=3, digest="digest", **days
    )
    record.training = TrainingSummary(
        fit=Fit(device="cpu", epochs=epochs, best_epoch=2, examples_per_second=100), export_error=0
    )
    record.evaluation = Evaluation(
        rows=200,
        metrics={"candidate": {"mrr@6": score}, "popularity": {"mrr@6": rival}},
        against_popularity=lead,
        against_live=[],
    )
    record.verdict = Verdict(
        checks=[Check(name=POPULARITY_CHECK, value=lead.low, comparison=lead, **check)]
    )
