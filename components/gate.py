from askahead.components.base import component
from kfp.dsl import Artifact, Input, Output


@component
def gate(
    night: str, evaluation: Input[Artifact], training: Input[Artifact], verdict: Output[Artifact]
) -> None:
    """Decide whether the candidate may ship. Saying no is not a failure."""
    from askahead.night.context import running
    from askahead.release.findings import Evaluation
    from askahead.release.gate import judge
    from askahead.training.summary import TrainingSummary

    with running(night, "gate") as step:
        export_error = TrainingSummary.load(training.path).export_error
        judged = judge(Evaluation.load(evaluation.path), export_error, step.spec.gate)
        judged.save(verdict.path)
        step.record.verdict = judged
        total = len(judged.checks)
        step.say(f"{total - len(judged.failures)} of {total} checks passed")
