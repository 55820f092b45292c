"""Measures how much an exported model relies on each feature, and on the events."""

from pathlib import Path

import numpy as np

from askahead.data.snapshot import Rows, Snapshot
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.encoder import ENCODER_FILE, PADDING, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Batch
from askahead.tasks.suggest.features import encode

_SAMPLE_ROWS = 1_000
_RESCORED_ROWS = 6_000  # the budget for scoring rows with an input removed, over all inputs
_MIN_ROWS_PER_INPUT = 8


def feature_importance(bundle: Path, snapshot: Snapshot, rows: Rows) -> dict[str, float]:
    """For each input, the mean probability that moves between intents when it is removed."""
    encoder, model = FeatureEncoder.load(bundle / ENCODER_FILE), OnnxModel(bundle)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS])
    examples = encode(encoder, snapshot.examples, rows, snapshot)
    inputs = examples.batch(np.random.default_rng(0).permutation(len(rows)), encoder)
    full_scores = model.scores(inputs)
    features = sorted({each.feature for each in encoder.vocabularies})
    rows_each = max(_MIN_ROWS_PER_INPUT, _RESCORED_ROWS // (len(features) + 1))

    def without(name: str, removed: Array) -> float:
        affected = np.flatnonzero(removed.any(axis=1))
        if not len(rescored := affected[:rows_each]):
            return 0
        batch: Batch = {key: values[rescored] for key, values in inputs.items()}
        batch[name] = np.where(removed[rescored], PADDING, batch[name])
        moved = np.abs(model.scores(batch) - full_scores[rescored]).sum(axis=1).mean() / 2
        return float(moved * len(affected) / len(rows))

    feature_of = encoder.feature_of_instances()[inputs["bag"]]
    found = {key: without("bag", feature_of == number) for number, key in enumerate(features, 1)}
    return found | {"(events)": without("trace", inputs["trace"] != PADDING)}
