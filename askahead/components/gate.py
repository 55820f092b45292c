from kfp.dsl import Artifact, Input, Output

from askahead.components.base import component


@component
def gate(
    night: str, evaluation: Input[Artifact], training: Input[Artifact], verdict: Output[Artifact]
) -> None:
    """Decide whether the candidate may go live. A rejection does not fail the step."""
    from askahead.night.steps.gate import run

    run(night, evaluation=evaluation, training=training, verdict=verdict)
