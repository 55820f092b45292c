"""The step that provides the encoder that training starts from."""

from pathlib import Path

from askahead.night.context import StepContext, pipeline_step
from askahead.night.torchrun import on_all_devices
from askahead.night.training_jobs import Pretraining


@pipeline_step("pretrain")
def run(step: StepContext, features: Path, encoder: Path) -> None:
    encoder.mkdir(parents=True, exist_ok=True)
    step.say(on_all_devices(step, Pretraining(features=features, encoder=encoder)).summary)
