"""The step that decides whether the candidate may ship."""

from pathlib import Path

from askahead.evaluation.gate import judge
from askahead.night.context import StepContext, pipeline_step
from askahead.records.evaluation import Evaluation
from askahead.records.training import TrainingSummary


@pipeline_step("gate")
def run(step: StepContext, evaluation: Path, training: Path, verdict: Path) -> None:
    export_error = TrainingSummary.load(training).export_error
    judged = judge(Evaluation.load(evaluation), export_error, step.spec.gate)
    step.publish(judged, verdict)
    total = len(judged.checks)
    step.say(f"{total - len(judged.failures)} of {total} checks passed")
