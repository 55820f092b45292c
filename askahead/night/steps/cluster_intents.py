"""The step that groups the intents into a tree."""

from pathlib import Path

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.night.context import StepContext, pipeline_step
from askahead.protocols.recipe import PARENT_FOLDER


@pipeline_step("intent tree")
def run(step: StepContext, features: Path, encoder: Path, tree: Path) -> None:
    inherited = features / PARENT_FOLDER / TREE_FILE
    build = IntentTree.load(inherited).grown if inherited.exists() else IntentTree.cluster
    clustered = build(*step.task.recipe.intent_centroids(features, encoder))
    clustered.save(tree)
    step.say(f"{len(clustered.intents):,} intents in {clustered.group_count:,} groups")
