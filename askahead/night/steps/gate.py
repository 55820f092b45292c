"""The step that decides whether the candidate may ship."""

from collections.abc import Iterator
from pathlib import Path

from askahead.evaluation.gate import judge
from askahead.night.context import StepContext, pipeline_step
from askahead.records.drift import Decision
from askahead.records.evaluation import COMPARED_CHECK, OWN_GATE_CHECK, Check, Evaluation
from askahead.records.training import TrainingSummary
from askahead.records.trial import Trial


@pipeline_step("gate")
def run(step: StepContext, evaluation: Path, training: Path, verdict: Path) -> None:
    export_error = TrainingSummary.load(training).export_error
    judged = judge(Evaluation.load(evaluation), export_error, step.spec.gate)
    if trial := step.record.trial:
        judged.checks += _shortcomings(trial, step.record.decision)
    step.publish(judged, verdict)
    total = len(judged.checks)
    step.say(f"{total - len(judged.failures)} of {total} checks passed")


def _shortcomings(trial: Trial, decision: Decision | None) -> Iterator[Check]:
    """A failed check for each way in which a trial was asked less than a night's candidate is."""
    if keys := trial.easing:
        yield Check(
            name=OWN_GATE_CHECK, measure=", ".join(keys), value=len(keys), must_be="≤", limit=0
        )
    if decision and decision.rule == "too_few_rows":
        measure = "rows on which both were scored"
        yield Check(name=COMPARED_CHECK, measure=measure, value=0, must_be=">", limit=0)
