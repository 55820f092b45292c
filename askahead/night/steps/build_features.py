"""The step that splits the rows, and encodes those that a candidate may learn from."""

from pathlib import Path

from askahead.data.holdout import HoldoutPlan
from askahead.data.snapshot import Snapshot
from askahead.night.context import StepContext, pipeline_step
from askahead.night.provenance import data_used
from askahead.records.drift import Decision


@pipeline_step("features")
def run(step: StepContext, snapshot: Path, decision: Path, split: Path, features: Path) -> None:
    data, recipe = Snapshot(snapshot), step.task.recipe
    holdout = HoldoutPlan.of(Decision.load(decision))
    live = step.trained_rows(holdout.live_version) if holdout.live_version else None
    rows = holdout.split(data, step.spec, recipe.split_strategy, live)
    rows.save(split)
    step.record.data = data_used(data, rows)
    step.say(f"{rows}; {recipe.build_features(data, rows, features)}")
