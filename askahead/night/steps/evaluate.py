"""The step that scores the candidate and its rivals on the holdout."""

from contextlib import nullcontext
from pathlib import Path

from askahead.data.holdout import HoldoutPlan
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.evaluation.evaluate import evaluate
from askahead.evaluation.gate import plausible_ceiling
from askahead.night.attribution import attribute_examples
from askahead.night.context import StepContext, pipeline_step
from askahead.records.drift import Decision
from askahead.records.evaluation import title_of


@pipeline_step("evaluate")
def run(
    step: StepContext, snapshot: Path, decision: Path, split: Path, bundle: Path, evaluation: Path
) -> None:
    decided, data, card = Decision.load(decision), Snapshot(snapshot), step.task.scorecard
    holdout, is_repair = HoldoutPlan.of(decided), bool(decided.repair_days)
    rival = holdout.rival
    with step.store.bundle(rival) if rival else nullcontext() as live:
        found = evaluate(step.task, data, Split.load(split), bundle, live, is_repair=is_repair)
    main = card.main
    # Clicks are easy to predict, and so are the labels of a spec that vouches for a telling input.
    if not (card.can_be_perfect or holdout.needs_canary or step.task.examples.schema.not_leaks):
        when_shipped = step.store.manifest(rival).metrics[main] if rival and not is_repair else None
        found.plausible_up_to = plausible_ceiling(found.against_popularity.rival, when_shipped)
    step.publish(found, evaluation)
    attribute_examples(step, data)
    scores = ", ".join(f"{name} {metrics[main]:.3f}" for name, metrics in found.metrics.items())
    step.say(f"{title_of(main)}: {scores}")
