"""The step that groups the intents into a tree."""

from pathlib import Path

from askahead.data.intent_tree import IntentTree
from askahead.night.context import StepContext, pipeline_step


@pipeline_step("intent tree")
def run(step: StepContext, features: Path, encoder: Path, tree: Path) -> None:
    clustered = IntentTree.cluster(*step.task.recipe.intent_centroids(features, encoder))
    clustered.save(tree)
    step.say(f"{len(clustered.intents):,} intents in {clustered.group_count:,} groups")
