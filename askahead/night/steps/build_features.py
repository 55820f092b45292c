"""The step that splits the rows, and encodes those that a candidate may learn from."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from askahead.data.holdout import HoldoutPlan
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.night.context import StepContext, pipeline_step
from askahead.night.provenance import data_used
from askahead.protocols.recipe import PARENT_FOLDER, Parent
from askahead.records.drift import Decision


@pipeline_step("features")
def run(step: StepContext, snapshot: Path, decision: Path, split: Path, features: Path) -> None:
    data, recipe, decided = Snapshot(snapshot), step.task.recipe, Decision.load(decision)
    holdout = HoldoutPlan.of(decided)
    live = step.trained_rows(holdout.live_version) if holdout.live_version else None
    rows = holdout.split(data, step.spec, recipe.split_strategy, live)
    rows.save(split)
    step.record.data = used = data_used(data, rows)
    with _parent(step, decided, data, rows) as parent:
        summary = f"{rows}; {recipe.build_features(data, rows, features, parent)}"
    if (features / PARENT_FOLDER).exists():
        used.parent = decided.live_version
        summary += f"; warm start from {used.parent}"
    step.say(summary)


@contextmanager
def _parent(
    step: StepContext, decision: Decision, snapshot: Snapshot, split: Split
) -> Iterator[Parent | None]:
    if not (decision.may_warm_start and decision.live_version):
        yield None
        return
    table, live = snapshot.examples, step.store.manifest(decision.live_version)
    # A whole day may have come late, or come back after it was set aside.
    is_known_day = np.isin(table.days[split.train], np.array([*(live.days or ())], "M8[D]"))
    is_new = (table.times[split.train] > live.trained_until) | ~is_known_day
    with step.store.bundle(live.version) as bundle:
        yield Parent(bundle, split.train[is_new])
