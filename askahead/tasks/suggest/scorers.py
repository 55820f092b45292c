"""Scorers for a table of requests: an exported model, and a baseline that counts past intents."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.data.values import positions_in
from askahead.scoring.onnx_model import OnnxModel
from askahead.scoring.popularity import Popularity
from askahead.tasks.suggest.encoder import ENCODER_FILE, FeatureEncoder
from askahead.tasks.suggest.examples import Array
from askahead.tasks.suggest.features import encode
from askahead.tasks.suggest.history import histories


class Suggester:
    """Scores requests with an exported aDMSCN."""

    def __init__(self, bundle: Path) -> None:
        self._encoder = FeatureEncoder.load(bundle / ENCODER_FILE)
        self._model = OnnxModel(bundle)
        self.intents = self._encoder.intents

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[Array]:
        for _, batch in encode(self._encoder, table, rows, snapshot).in_order(self._encoder):
            yield self._model.scores(batch)


class OwnPastIntents(Popularity):
    """A baseline that ranks intents by how often the user had them before, then by popularity."""

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[Array]:
        past = histories(table, rows, snapshot).intents
        intents = positions_in(self.intents, past.items)
        spans = iter(past.spans)
        for batch in super().scores(table, rows, snapshot):
            for scores, (start, stop) in zip(batch, spans, strict=False):
                own = intents[start:stop]
                np.add.at(scores, own[own >= 0], 1)
            yield batch
