"""Runs a bundle's blend on one day's counts."""

from pathlib import Path
from typing import Self

import numpy as np

from askahead.common.document import Document
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.blend.candidates import CountLookup, Requests
from askahead.tasks.suggest.blend.count_table import CountTable
from askahead.tasks.suggest.examples import Array

BLEND_FILE, BLEND_INFO_FILE = "blend.onnx", "blend.json"


class BlendInfo(Document):
    """What the blend must know about the network that it was trained beside."""

    intents: list[str]
    trained: list[float]
    """The number of training rows that had each intent, weighted by age as in training."""
    features: list[str]
    """The features that training had, in order of name. No other is looked up."""

    def lookup(self, table: CountTable) -> CountLookup | None:
        """Lay the counts out for this model, unless there are none."""
        return CountLookup(table, self.intents, np.array(self.trained)) if table.intents else None


class Blender:
    def __init__(self, bundle: Path, threads: int | None = None) -> None:
        self.info = BlendInfo.load(bundle / BLEND_INFO_FILE)
        self._model = OnnxModel(bundle, threads, BLEND_FILE)

    @classmethod
    def of(cls, bundle: Path, threads: int | None = None) -> Self | None:
        """The bundle's blend, or None if its model is the network alone."""
        return cls(bundle, threads) if (bundle / BLEND_INFO_FILE).exists() else None

    def scores(self, counts: CountLookup, requests: Requests, network: Array) -> Array:
        """Each request's probability of each of `counts.intents`, given the network's."""
        candidates = counts.candidates(requests, network)
        return candidates.spread(self._model.scores(candidates.inputs))
