"""How a suggest model is trained.

Each method imports its own libraries: the features step has no torch, and the others no DuckDB.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from askahead.data.intent_tree import IntentTree
from askahead.data.snapshot import Snapshot
from askahead.data.split import BY_TIME, Split
from askahead.protocols.recipe import Parent, Recipe, TrainedModel
from askahead.records.training import OnProgress
from askahead.tasks.suggest.examples import Array
from askahead.tasks.suggest.spec import SuggestSpec

if TYPE_CHECKING:  # it imports torch
    from askahead.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class SuggestRecipe(Recipe):
    spec: SuggestSpec
    split_strategy = BY_TIME

    def build_features(
        self, snapshot: Snapshot, split: Split, features: Path, parent: Parent | None
    ) -> str:
        from askahead.tasks.suggest.blend.sample import write_sample
        from askahead.tasks.suggest.features import build_features

        encoder = build_features(self.spec, snapshot, split, features, parent)
        if self.spec.model.fresh_counts:
            write_sample(self.spec, snapshot, split, encoder, features)
        values = sum(len(vocabulary.values) for vocabulary in encoder.vocabularies)
        return f"{values:,} feature values, {len(encoder.events):,} kinds of event"

    def intent_centroids(self, features: Path, encoder: Path) -> tuple[list[str], Array]:
        from askahead.tasks.suggest.centroids import intent_centroids

        return intent_centroids(features)

    def train(
        self,
        features: Path,
        encoder: Path,
        tree: IntentTree,
        checkpoint: "Checkpoint",
        on_progress: OnProgress,
    ) -> TrainedModel:
        from askahead.tasks.suggest.blend.fit import add_blend
        from askahead.tasks.suggest.train import train

        network = train(self.spec, features, tree, on_progress, checkpoint)

        def export(bundle: Path) -> float:
            errors = [network.export(bundle), add_blend(self.spec, features, bundle)]
            return float(np.max(errors))  # which, unlike max, keeps a NaN

        return network._replace(export=export)
