"""The step that trains a candidate and exports its bundle."""

from pathlib import Path

from askahead.night.context import StepContext, pipeline_step
from askahead.night.provenance import code_in_use
from askahead.night.torchrun import on_all_devices
from askahead.night.training_jobs import Training


@pipeline_step("train")
def run(
    step: StepContext, features: Path, encoder: Path, tree: Path, bundle: Path, training: Path
) -> None:
    job = Training(features=features, encoder=encoder, tree=tree, bundle=bundle)
    result = on_all_devices(step, job)
    assert result.training
    step.publish(result.training, training)
    step.record.code = code_in_use()
    step.say(result.summary)
