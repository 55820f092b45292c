from kfp.dsl import Artifact, Input, Output

from askahead.components.base import component


@component
def gate(
    night: str, evaluation: Input[Artifact], training: Input[Artifact], verdict: Output[Artifact]
) -> None:
    """Decide whether the candidate may ship. Saying no is not a failure."""
    from askahead.evaluation.gate import judge
    from askahead.night.context import running
    from askahead.records.evaluation import Evaluation
    from askahead.records.training import TrainingSummary

    with running(night, "gate") as step:
        export_error = TrainingSummary.load(training.path).export_error
        judged = judge(Evaluation.load(evaluation.path), export_error, step.spec.gate)
        judged.save(verdict.path)
        step.record.verdict = judged
        total = len(judged.checks)
        step.say(f"{total - len(judged.failures)} of {total} checks passed")
