"""Runs a bundle's blend on one day's counts."""

from pathlib import Path
from typing import Self

from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.blend.candidates import CountLookup, Requests
from askahead.tasks.suggest.blend.info import BLEND_INFO_FILE, BlendInfo
from askahead.tasks.suggest.examples import Array

BLEND_FILE = "blend.onnx"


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
