from askahead.components.base import component
from kfp.dsl import Artifact, Dataset, Input, Model, Output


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
    from pathlib import Path

    from askahead.intent_tree import IntentTree
    from askahead.night.context import running

    with running(night, "train") as step:
        summary = step.record.training = step.task.train(
            Path(features.path),
            Path(encoder.path),
            IntentTree.load(tree.path),
            Path(bundle.path),
            step.advance,
        )
        summary.save(training.path)
        fit = summary.fit
        step.say(
            f"kept epoch {fit.best_epoch} of {len(fit.epochs)}; "
            f"{fit.examples_per_second:,.0f} examples a second on {fit.device}"
        )
