from askahead.components.base import component
from kfp.dsl import Dataset, Input, Model, Output


@component
def pretrain(night: str, features: Input[Dataset], encoder: Output[Model]) -> None:
    """Fetch, reuse or pre-train the encoder that training starts from."""
    from pathlib import Path

    from askahead.night.context import running

    with running(night, "pretrain") as step:
        folder = Path(encoder.path)
        folder.mkdir(parents=True, exist_ok=True)
        step.say(step.task.pretrain(Path(features.path), step.store.storage, folder, step.advance))
