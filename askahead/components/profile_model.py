from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def profile_model(
    night: str,
    snapshot: Input[Dataset],
    split: Input[Artifact],
    bundle: Input[Model],
    evaluation: Input[Artifact],
    profile: Output[Artifact],
) -> None:
    """Count the candidate's last days of data, which later nights check for drift against."""
    from askahead.night.steps.profile_model import run

    run(
        night, snapshot=snapshot, split=split, bundle=bundle, evaluation=evaluation, profile=profile
    )
