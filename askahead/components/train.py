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
    from askahead.night.context import running
    from askahead.night.provenance import code_in_use
    from askahead.night.torchrun import on_all_devices
    from askahead.night.training_jobs import Training
    from askahead.records.training import TrainingSummary

    with running(night, "train") as step:
        job = Training(
            features=features.path,
            encoder=encoder.path,
            tree=tree.path,
            bundle=bundle.path,
            summary=training.path,
        )
        step.say(on_all_devices(step, job))
        step.record.training = TrainingSummary.load(training.path)
        step.record.code = code_in_use()
