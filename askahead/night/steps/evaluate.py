"""The step that scores the candidate and its rivals on the holdout."""

from contextlib import nullcontext
from pathlib import Path

from askahead.data.holdout import HoldoutPlan
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.evaluation.evaluate import evaluate
from askahead.night.context import StepContext, pipeline_step
from askahead.records.drift import Decision
from askahead.records.evaluation import title_of


@pipeline_step("evaluate")
def run(
    step: StepContext, snapshot: Path, decision: Path, split: Path, bundle: Path, evaluation: Path
) -> None:
    rival = HoldoutPlan.of(Decision.load(decision)).rival
    with step.store.bundle(rival) if rival else nullcontext() as live:
        found = evaluate(step.task, Snapshot(snapshot), Split.load(split), bundle, live)
    step.publish(found, evaluation)
    main = step.task.scorecard.main
    scores = ", ".join(f"{name} {metrics[main]:.3f}" for name, metrics in found.metrics.items())
    step.say(f"{title_of(main)}: {scores}")
