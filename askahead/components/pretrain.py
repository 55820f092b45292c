from kfp.dsl import Dataset, Input, Model, Output

from askahead.components.base import component


@component
def pretrain(night: str, features: Input[Dataset], encoder: Output[Model]) -> None:
    """Fetch, reuse or pre-train the encoder that training starts from."""
    from askahead.night.context import running
    from askahead.night.torchrun import on_all_devices
    from askahead.night.training_jobs import Pretraining

    with running(night, "pretrain") as step:
        step.say(on_all_devices(step, Pretraining(features=features.path, encoder=encoder.path)))
