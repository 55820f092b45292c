from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def cluster_intents(
    night: str, features: Input[Dataset], encoder: Input[Model], tree: Output[Artifact]
) -> None:
    """Group the intents by their centroids."""
    from askahead.night.steps.cluster_intents import run

    run(night, features=features, encoder=encoder, tree=tree)
