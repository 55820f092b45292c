"""Plans a trial, and says what a spec lacks once a trial's version serves users."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from askahead.common.wording import joined
from askahead.errors import Refusal
from askahead.protocols.task import Task
from askahead.records.manifest import Manifest
from askahead.records.trial import ChangedSetting, Trial, as_yaml
from askahead.spec.base import Spec
from askahead.spec.overrides import flattened, leaves, setting_of, with_values
from askahead.tasks.lookup import task_from

_OPEN_TO_TRIALS = ("model", "features", "training", "gate", "cluster.resources", "cluster.gpu")


def plan_trial(
    given: Mapping[str, Any], folder: Path, settings: Mapping[str, Any]
) -> tuple[Spec, Trial]:
    """Return the spec that a trial runs with, and how it differs from the one that was `given`.

    The `settings` are applied to the keys as they were written, so that a preset or a default that
    depends on them comes out as it would if the user edited the file.
    """
    usual = task_from(given, folder := folder.absolute()).spec
    before, values = flattened(usual), dict(leaves(settings))
    try:
        named = [_checked(key, before) for key in values]
        spec = task_from(with_values(given, values), folder).spec
    except Refusal as error:
        raise Refusal(f"In the trial's settings: {error}") from error
    after = flattened(spec)
    changes = [
        ChangedSetting(key=key, value=value, in_spec=before[key])
        for key, value in after.items()
        if value != before[key]
    ]
    asked = {key: after[key] for key in named}
    return spec, Trial(given=asked, changes=changes, spec_fingerprint=usual.fingerprint)


def _checked(key: str, known: Mapping[str, Any]) -> str:
    setting = setting_of(key, sorted(known, key=lambda each: not _is_open(each)))
    if not _is_open(setting):
        raise Refusal(
            f"a trial cannot set `{setting}`, since it must run on the spec's own data and leave "
            f"the store as it is. It can set {joined([f'`{each}`' for each in _OPEN_TO_TRIALS])}."
        )
    return setting


def _is_open(setting: str) -> bool:
    return f"{setting}.".startswith(tuple(f"{each}." for each in _OPEN_TO_TRIALS))


def task_as_trained(manifest: Manifest, task: Task) -> Task:
    """The task with the settings that a trial changed for this version, if one did."""
    if not (trial := manifest.trial_settings):
        return task
    values = {change.key: change.value for change in trial.changes}
    return task_from(with_values(task.spec.model_dump(mode="json"), values))


def reading_also_for(manifest: Manifest, task: Task) -> Task:
    """The task, widened to any features or history that a trial gave this version."""
    wider = task.spec.reading_also_for(task_as_trained(manifest, task).spec)
    return task if wider == task.spec else task_from(wider.model_dump(mode="json"))


def missing_inputs(manifest: Manifest, task: Task) -> str | None:
    """Say so if a server with this spec would deny a trial's version some of its inputs."""
    usual, wider = flattened(task.spec), flattened(reading_also_for(manifest, task).spec)
    lacking = [f"`{key}: {as_yaml(value)}`" for key, value in wider.items() if value != usual[key]]
    if not lacking:
        return None
    return (
        f"{manifest.version} was judged with inputs that the server would not give it. First put "
        f"{joined(lacking)} in the spec, and restart the server."
    )


def settings_to_adopt(manifest: Manifest, spec: Spec) -> str | None:
    """Say what to put in the spec, if a trial trained this version with settings that it lacks."""
    trial = manifest.trial_settings
    if not trial or manifest.fingerprint in (spec.fingerprint, trial.spec_fingerprint):
        return None
    current = flattened(spec)
    lacking = [
        f"`{key}: {as_yaml(value)}`"
        for key, value in trial.given.items()
        if key.startswith(("model.", "features.", "training.")) and current.get(key) != value
    ]
    if not lacking:
        return None
    return (
        f"{manifest.version} was trained with settings that the spec lacks, and a retrain uses "
        f"the spec's. To keep them, put {joined(lacking)} in the spec, then restart the "
        "server and renew any schedule."
    )
