from kfp.dsl import Artifact, Dataset, Input, Output

from askahead.components.base import component


@component
def build_features(
    night: str,
    snapshot: Input[Dataset],
    decision: Input[Artifact],
    split: Output[Artifact],
    features: Output[Dataset],
) -> None:
    """Split the rows, and turn those that a candidate may learn from into its inputs."""
    from pathlib import Path

    from askahead.data.labels import unbiased_labels
    from askahead.data.snapshot import Snapshot
    from askahead.data.split import split_rows
    from askahead.night.context import running
    from askahead.night.provenance import data_used
    from askahead.records.drift import Decision

    with running(night, "features") as step:
        data, decided = Snapshot(snapshot.path), Decision.load(decision.path)
        live = step.store.trained_rows(decided.live_version) if decided.live_version else None
        may_judge = (
            unbiased_labels(data.examples, step.spec.gate)
            if live and not decided.needs_canary
            else None
        )
        rows = split_rows(data, step.spec.training, decided.holdout_rows, live, may_judge)
        rows.save(split.path)
        step.record.data = data_used(data, rows)
        step.say(f"{rows}; {step.task.build_features(data, rows, Path(features.path))}")
