from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def evaluate(
    night: str,
    snapshot: Input[Dataset],
    decision: Input[Artifact],
    split: Input[Artifact],
    bundle: Input[Model],
    evaluation: Output[Artifact],
) -> None:
    """Score the exported bundle, the live one and the baselines on the same holdout."""
    from askahead.night.steps.evaluate import run

    run(
        night,
        snapshot=snapshot,
        decision=decision,
        split=split,
        bundle=bundle,
        evaluation=evaluation,
    )
