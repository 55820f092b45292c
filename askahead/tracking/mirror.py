"""Makes MLflow's experiment and registry match the store.

Nothing notes what was sent. Each update asks MLflow what it has, and so catches up after an outage.
"""

import datetime as dt
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.entities.model_registry import ModelVersion

from askahead.errors import AskaheadError
from askahead.records.manifest import Manifest
from askahead.records.pointer import Pointer
from askahead.records.quotes import without_quotes
from askahead.records.run import RunRecord
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.registry.store import Store
from askahead.registry.versions import stored_versions
from askahead.reports.pages import run_page
from askahead.spec.base import Spec
from askahead.storage.base import in_bucket
from askahead.tracking import content

LIVE_ALIAS = "live"
VERSION_TAG, STATE_TAG = "askahead.version", "askahead.state"

_LAST_CHANGE_TAG = "askahead.last_change"
_MOST_RUNS = 100


class Mirror:
    def __init__(self, spec: Spec, backlog_seconds: float) -> None:
        self._spec, self._name = spec, spec.tracking.name or spec.name
        self._store = Store(spec)
        self._runs = Runs(self._store)
        self._client = MlflowClient(spec.tracking.mlflow, spec.tracking.mlflow)
        with _unless_it_exists():
            self._client.create_experiment(self._name)
        with _unless_it_exists():
            self._client.create_registered_model(self._name)
        self._experiment = self._client.get_experiment_by_name(self._name).experiment_id
        self._backlog_until = time.monotonic() + backlog_seconds

    def update(self) -> None:
        """Send the live version and the newest run, and of a backlog what there is time for."""
        while self._update_registry() != self._store.pointer():
            pass  # it moved meanwhile, and a newer alias may have been overwritten
        self._update_runs()

    @property
    def _has_time(self) -> bool:
        return time.monotonic() < self._backlog_until

    def _update_registry(self) -> Pointer:
        """Return the pointer that the registry now matches."""
        last_sent = self._client.get_registered_model(self._name).tags.get(_LAST_CHANGE_TAG)
        pointer = self._store.pointer()
        changes = [entry.at.isoformat() for entry in pointer.audit]
        if last_sent and last_sent not in changes:
            raise AskaheadError(
                f"Its model '{self._name}' follows another store. Set `tracking.name` to a name "
                f"of this store's own or, to take it over, delete its tag {_LAST_CHANGE_TAG}."
            )
        found = _all_pages(
            partial(self._client.search_model_versions, f"name = '{self._name}'", 1_000)
        )
        registered = {entry.tags.get(VERSION_TAG): entry for entry in found}
        for each in reversed(stored_versions(self._spec, self._store)):
            is_live, entry = each.version == pointer.version, registered.get(each.version)
            if not entry and each.manifest and each.state != "pruned":
                entry = (
                    self._register(each.manifest, is_live) if is_live or self._has_time else None
                )
            if entry and entry.tags.get(STATE_TAG) != each.state:
                self._client.set_model_version_tag(self._name, entry.version, STATE_TAG, each.state)
            if entry and is_live:
                self._client.set_registered_model_alias(self._name, LIVE_ALIAS, entry.version)
        if changes:
            self._client.set_registered_model_tag(self._name, _LAST_CHANGE_TAG, changes[-1])
        return pointer

    def _register(self, manifest: Manifest, is_live: bool) -> ModelVersion | None:
        """The files stay in the store, where `retention` governs them."""
        record = self._runs.of_version(manifest)
        if record and not record.outcome and not is_live:
            return None  # its run registers it when it ends
        run_id = self._send(record) if record and record.outcome else None
        location = self._store.storage.locate(f"versions/{manifest.version}")
        # MLflow refuses a local path as a source, since it would be one on its own machine.
        source = location if in_bucket(location) else f"askahead:/versions/{manifest.version}"
        tags = {VERSION_TAG: manifest.version, "askahead.location": location}
        return self._client.create_model_version(
            self._name, source, run_id, tags, description=manifest.version
        )

    def _update_runs(self) -> None:
        ids = self._runs.ids()[-_MOST_RUNS:]
        sent = self._search(f"tags.`{content.RUN_ID_TAG}` != ''", 2 * _MOST_RUNS)
        whole = {run.data.tags[content.RUN_ID_TAG] for run in sent if _is_closed(run)}
        records = map(self._runs.readable, sorted({*ids} - whole, reverse=True))
        for record in (record for record in records if record and record.outcome):
            self._send(record)
            if not self._has_time:
                return

    def _send(self, record: RunRecord) -> str:
        """Send a finished run, or what an interrupted update left of it. Return MLflow's id."""
        found = self._search(f"tags.`{content.RUN_ID_TAG}` = '{record.run_id}'", 1)
        if (run := next(iter(found), None)) and _is_closed(run):
            return run.info.run_id
        started, client = _milliseconds(record.started), self._client
        tags, title = content.tags_of(record, self._spec), content.title_of(record)
        run_id = (run or client.create_run(self._experiment, started, tags, title)).info.run_id
        ended = started + round(1_000 * sum(step.seconds for step in record.steps))
        client.log_batch(
            run_id,
            [Metric(name, value, ended, step) for name, value, step in content.figures_of(record)],
            [Param(*pair) for pair in content.settings_of(record, self._runs).items()],
            synchronous=True,
        )
        page = run_page(self._spec.name, self._runs, without_quotes(record), alone=True)
        client.log_text(run_id, page, REPORT_FILE)
        client.set_terminated(run_id, "FAILED" if record.failure else "FINISHED", ended)
        return run_id

    def _search(self, condition: str, most: int) -> list[Run]:
        """The newest runs that match. Deleted ones count, so that they are not sent again."""
        return self._client.search_runs([self._experiment], condition, ViewType.ALL, most)


def _is_closed(run: Run) -> bool:
    return run.info.status != "RUNNING" or run.info.lifecycle_stage == "deleted"


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def _milliseconds(time: dt.datetime) -> int:
    return round(1_000 * time.timestamp())


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
