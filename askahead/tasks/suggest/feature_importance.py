"""How much a shipped model leans on each feature, and on the events."""

from pathlib import Path

import numpy as np

from askahead.data.snapshot import Rows, Snapshot
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.encoder import ENCODER_FILE, PADDING, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Batch
from askahead.tasks.suggest.features import encode

_ROWS_DRAWN = 1_000
_ROWS_IN_ALL, _FEWEST_ROWS = 6_000, 8  # that are scored again, and for one feature


def feature_importance(bundle: Path, snapshot: Snapshot, rows: Rows) -> dict[str, float]:
    """The share of the probability that goes to other intents when each is withheld."""
    encoder, model = FeatureEncoder.load(bundle / ENCODER_FILE), OnnxModel(bundle)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_ROWS_DRAWN])
    examples = encode(encoder, snapshot.examples, rows, snapshot)
    inputs = examples.batch(np.random.default_rng(0).permutation(len(rows)), encoder)
    usual = model.scores(inputs)
    features = sorted({each.feature for each in encoder.vocabularies})
    rows_each = max(_FEWEST_ROWS, _ROWS_IN_ALL // (len(features) + 1))

    def without(name: str, withheld: Array) -> float:
        holders = np.flatnonzero(withheld.any(axis=1))
        if not len(tried := holders[:rows_each]):
            return 0
        batch: Batch = {key: values[tried] for key, values in inputs.items()}
        batch[name] = np.where(withheld[tried], PADDING, batch[name])
        moved = np.abs(model.scores(batch) - usual[tried]).sum(axis=1).mean() / 2
        return float(moved * len(holders) / len(rows))

    owners = encoder.feature_of_instances()[inputs["bag"]]
    found = {key: without("bag", owners == number) for number, key in enumerate(features, 1)}
    return found | {"(events)": without("trace", inputs["trace"] != PADDING)}
