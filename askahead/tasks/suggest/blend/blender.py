"""Runs a bundle's blend on one day's counts."""

from pathlib import Path
from typing import Self

import numpy as np

from askahead.scoring.onnx_model import OnnxModel
from askahead.spec.intents import IntentChanges
from askahead.tasks.suggest.blend.candidates import CountLookup, Requests
from askahead.tasks.suggest.blend.info import BLEND_INFO_FILE, BlendInfo
from askahead.tasks.suggest.examples import Array

BLEND_FILE = "blend.onnx"


class Blender:
    def __init__(self, bundle: Path, threads: int | None = None) -> None:
        self.info = BlendInfo.load(bundle / BLEND_INFO_FILE)
        self._model = OnnxModel(bundle, threads, BLEND_FILE)
        self._merged: dict[int, int] = {}

    @classmethod
    def of(cls, bundle: Path, threads: int | None = None) -> Self | None:
        """The bundle's blend, or None if its model is the network alone."""
        return cls(bundle, threads) if (bundle / BLEND_INFO_FILE).exists() else None

    def rename(self, intents: list[str], changes: IntentChanges) -> None:
        """Take the names of `FeatureEncoder.renamed`, and treat merged intents as the one that
        has their name, since the counts have only that."""
        columns = {name: at for at, name in enumerate(intents)}
        self._merged = {
            at: columns[changes.renamed[name]]
            for name, at in columns.items()
            if name in changes.renamed
        }
        trained = self._pooled(np.array([self.info.trained]))[0].tolist()
        self.info = self.info.model_copy(update={"intents": intents, "trained": trained})

    def _pooled(self, values: Array) -> Array:
        values = values.copy() if self._merged else values
        for source, target in self._merged.items():
            values[:, target] += values[:, source]
            values[:, source] = 0
        return values

    def scores(self, counts: CountLookup, requests: Requests, network: Array) -> Array:
        """Each request's probability of each of `counts.intents`, given the network's."""
        network = self._pooled(network)
        candidates = counts.candidates(requests, network)
        scores = candidates.spread(self._model.scores(candidates.inputs))
        if counts.table.newest < self.info.trained_until and len(new := counts.uncounted):
            # On the day of a launch, only the network knows the new intents, so its word stands.
            scores[:, new] = 0
            left = np.maximum(0, 1 - network[:, new].sum(1, keepdims=True))
            scores *= left / (scores.sum(1, keepdims=True) + 1e-30)
            scores[:, new] = network[:, new]
        return scores
