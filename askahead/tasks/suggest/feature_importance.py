"""Measures how much an exported model relies on each feature, and on the events."""

from pathlib import Path

import numpy as np

from askahead.data.snapshot import Rows, Snapshot
from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.suggest.blend.blender import Blender
from askahead.tasks.suggest.blend.counted_rows import CountedRows
from askahead.tasks.suggest.encoder import ENCODER_FILE, PADDING, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Batch
from askahead.tasks.suggest.spec import SuggestSpec

_SAMPLE_ROWS = 1_000
_RESCORED_ROWS = 6_000  # the budget for scoring rows with an input removed, over all inputs
_MIN_ROWS_PER_INPUT = 8
_NO_FEATURE = -1


def feature_importance(
    spec: SuggestSpec, bundle: Path, snapshot: Snapshot, rows: Rows
) -> dict[str, float]:
    """For each input, the mean probability that moves between intents when it is removed."""
    encoder, model = FeatureEncoder.load(bundle / ENCODER_FILE), OnnxModel(bundle)
    blender, table, random = Blender.of(bundle), snapshot.examples, np.random.default_rng(0)
    rows = np.sort(random.permutation(rows)[:_SAMPLE_ROWS])
    # To save time, all rows get the counts of one day: the middle one.
    days = table.days[rows[len(rows) // 2]].repeat(len(rows))
    counted = CountedRows.of(spec, encoder, table, rows, snapshot, days)
    day = next(counted.by_day(spec, encoder, blender.info, len(rows))) if blender else None
    inputs, shuffled = (
        counted.examples.batch(np.arange(len(rows)), encoder),
        random.permutation(len(rows)),
    )

    def scores(batch: Batch, some: Array, without_feature: int) -> Array:
        network = model.scores(batch)
        if not (blender and day and day.counts):
            return network
        requests = day.requests.without(some, np.full(len(some), without_feature))
        return blender.scores(day.counts, requests, network)

    full_scores = scores(inputs, np.arange(len(rows)), _NO_FEATURE)
    features = sorted({each.feature for each in encoder.vocabularies})
    numbers = {key: number for number, key in enumerate(sorted(encoder.styles))}
    rows_each = max(_MIN_ROWS_PER_INPUT, _RESCORED_ROWS // (len(features) + 1))

    def without(name: str, removed: Array, feature: int) -> float:
        affected = shuffled[removed[shuffled].any(axis=1)]
        if not len(rescored := affected[:rows_each]):
            return 0
        batch: Batch = {key: values[rescored] for key, values in inputs.items()}
        batch[name] = np.where(removed[rescored], PADDING, batch[name])
        moved = np.abs(scores(batch, rescored, feature) - full_scores[rescored]).sum(axis=1) / 2
        return float(moved.mean() * len(affected) / len(rows))

    feature_of = encoder.feature_of_instances()[inputs["bag"]]
    found = {
        key: without("bag", feature_of == number, numbers.get(key, _NO_FEATURE))
        for number, key in enumerate(features, 1)
    }
    return found | {"(events)": without("trace", inputs["trace"] != PADDING, _NO_FEATURE)}
