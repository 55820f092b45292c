"""Lays the newest trials side by side, with the settings in which they differ."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from askahead.records.run import RunRecord
from askahead.records.trial import as_yaml
from askahead.registry.runs import SPEC_FILE, Runs
from askahead.reports.history import RunHistory
from askahead.reports.plots import Axis

MOST_TRIALS = 30

_SECTIONS_THAT_SHAPE_A_MODEL = ("features", "model", "training")


@dataclass(frozen=True)
class Setting:
    value: str
    was_set: bool
    """Whether the trial changed it, rather than took it from the spec."""


@dataclass(frozen=True)
class TrialTable:
    keys: list[str]
    """The settings that a trial changed, or that were edited in the spec between two trials."""
    rows: list[tuple[RunRecord, list[Setting]]]
    """Each trial with its value for each key, newest first."""
    axis: Axis
    """The axis of their leads over the live model."""
    earlier: int


def trial_table(history: RunHistory, runs: Runs) -> TrialTable:
    newest = history.trials[::-1][:MOST_TRIALS]
    trials = list(filter(None, (runs.readable(line.run_id) for line in newest)))
    settings = [dict(_flat(json.loads(runs.read(t.run_id, SPEC_FILE) or "{}"))) for t in trials]
    changes = [{c.key: c.value for c in t.trial.changes} if t.trial else {} for t in trials]
    edited = {
        key
        for each in settings
        for key, value in each.items()
        if key.partition(".")[0] in _SECTIONS_THAT_SHAPE_A_MODEL
        and not isinstance(value, dict)
        and value != settings[0].get(key, value)
    }
    keys = sorted(edited.union(*changes))
    rows = [
        (trial, [Setting(as_yaml((own | changed).get(key)), key in changed) for key in keys])
        for trial, own, changed in zip(trials, settings, changes, strict=True)
    ]
    leads = [each for t in trials if t.evaluation for each in t.evaluation.against_live[:1]]
    axis = Axis.around([0, *(bound for lead in leads for bound in (lead.low, lead.high))])
    return TrialTable(keys, rows, axis, len(history.trials) - len(newest))


def _flat(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key with its value. A trial may set a whole mapping, so those count too."""
    for key, value in section.items():
        yield prefix + key, value
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
