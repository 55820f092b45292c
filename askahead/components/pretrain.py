from kfp.dsl import Dataset, Input, Model, Output

from askahead.components.base import component


@component
def pretrain(night: str, features: Input[Dataset], encoder: Output[Model]) -> None:
    """Fetch, reuse or pre-train the encoder that training starts from."""
    from askahead.night.steps.pretrain import run

    run(night, features=features, encoder=encoder)
