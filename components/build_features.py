from askahead.components.base import component
from kfp.dsl import Artifact, Dataset, Input, Output


@component
def build_features(
    night: str, snapshot: Input[Dataset], decision: Input[Artifact], features: Output[Dataset]
) -> None:
    """Fit the encoder on the training rows, and encode them as of their own time."""
    from pathlib import Path

    from askahead.data.snapshot import Snapshot
    from askahead.data.split import split_rows
    from askahead.drift.findings import Decision
    from askahead.night.context import running

    with running(night, "features") as step:
        data = Snapshot(snapshot.path)
        split = split_rows(data, step.spec.training, Decision.load(decision.path).holdout_rows)
        contents = step.task.build_features(data, split, Path(features.path))
        step.say(f"{split}; {contents}")
