from kfp.dsl import Artifact, Dataset, Input, Output

from askahead.components.base import component


@component
def build_features(
    night: str,
    snapshot: Input[Dataset],
    decision: Input[Artifact],
    split: Output[Artifact],
    features: Output[Dataset],
) -> None:
    """Split the rows, and turn those that a candidate may learn from into its inputs."""
    from askahead.night.steps.build_features import run

    run(night, snapshot=snapshot, decision=decision, split=split, features=features)
