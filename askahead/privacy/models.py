"""Finds the models that share a store, each with the settings of its last run."""

import json
from contextlib import suppress
from typing import Any

from askahead.errors import Refusal
from askahead.protocols.task import Task
from askahead.records.run import RunRecord
from askahead.registry.runs import SITE, SPEC_FILE, key_of
from askahead.storage.base import Storage
from askahead.storage.connect import open_storage
from askahead.tasks.lookup import task_from


def models_in_store(task: Task, warnings: list[str]) -> list[Task]:
    """This task, and then the others. All get this one's database, so no other is ever touched."""
    spec, storage = task.spec, open_storage(task.spec.store)
    keys = dict.fromkeys(storage.list_keys(""))
    last_specs = {
        path[0]: key
        for key in keys
        if (path := key.split("/"))[1::2] == [SITE.rstrip("/"), SPEC_FILE]
        and f"{path[0]}/{key_of(path[2])}" in keys  # an imported run names another store's data
    }
    tasks = [task]
    for name in sorted(last_specs.keys() - {spec.name}):
        try:
            given = json.loads(storage.read(last_specs[name]) or b"")
            given = _without_trial(given, storage, name, last_specs[name].split("/")[2])
            serving = given["serving"] | {"database": spec.database}
            tasks.append(task_from(given | {"name": name, "store": spec.store, "serving": serving}))
        except (Refusal, ValueError, KeyError):
            warnings.append(f"The settings of '{name}' cannot be read. Repeat this with its spec.")
            continue
        if given["serving"].get("database") not in (spec.serving.database, spec.database):
            warnings.append(f"'{name}' may have another database. Repeat this with its spec.")
    return tasks


def _without_trial(given: Any, storage: Storage, name: str, run_id: str) -> Any:
    """The spec's own settings, if those `given` are a trial's."""
    with suppress(ValueError):  # a damaged record is reported where it is searched
        record = RunRecord.model_validate_json(storage.read(f"{name}/{key_of(run_id)}") or b"")
        return record.trial.undone(given) if record.trial else given
    return given
