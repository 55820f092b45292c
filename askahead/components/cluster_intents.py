from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def cluster_intents(
    night: str, features: Input[Dataset], encoder: Input[Model], tree: Output[Artifact]
) -> None:
    """Group the intents by their centroids."""
    from pathlib import Path

    from askahead.data.intent_tree import IntentTree
    from askahead.night.context import running

    with running(night, "intent tree") as step:
        intents, centroids = step.task.intent_centroids(Path(features.path), Path(encoder.path))
        clustered = IntentTree.cluster(intents, centroids)
        clustered.save(tree.path)
        step.say(f"{len(clustered.intents):,} intents in {clustered.group_count:,} groups")
