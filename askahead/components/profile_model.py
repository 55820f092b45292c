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
    """Record the drift baseline from the candidate's last days of data."""
    from askahead.night.steps.profile_model import run

    run(
        night, snapshot=snapshot, split=split, bundle=bundle, evaluation=evaluation, profile=profile
    )
