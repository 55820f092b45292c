from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def train(
    night: str,
    features: Input[Dataset],
    encoder: Input[Model],
    tree: Input[Artifact],
    bundle: Output[Model],
    training: Output[Artifact],
) -> None:
    """Train a candidate, and export the bundle that would ship."""
    from askahead.night.steps.train import run

    run(night, features=features, encoder=encoder, tree=tree, bundle=bundle, training=training)
