"""Computes a vector for each intent from its requests, for clustering the intent tree."""

from pathlib import Path

import numpy as np
from scipy import sparse

from askahead.tasks.suggest.encoder import ENCODER_FILE, PADDING, UNSEEN_EVENT, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Examples

_DIMENSIONS = 256


def intent_centroids(features: Path) -> tuple[list[str], Array]:
    """Return the intents and each one's mean request vector, minus the mean of all requests.

    No model exists yet, so a request's vector is a random projection of its feature values, events
    and past intents, which roughly preserves distances.
    """
    encoder = FeatureEncoder.load(features / ENCODER_FILE)
    examples = Examples.load(features / "train")
    intents = len(encoder.intents)
    vocabulary_sizes = {
        "bag": len(encoder.feature_of_instances()),
        "trace": len(encoder.events) + UNSEEN_EVENT + 1,
        "past": intents + 1,
    }
    random = np.random.default_rng(0)
    directions = {
        name: random.standard_normal((size, _DIMENSIONS), np.float32)
        for name, size in vocabulary_sizes.items()
    }
    sums = np.zeros((intents, _DIMENSIONS))
    for rows, batch in examples.in_order(encoder, batch_size=8192):
        for name, vectors in directions.items():
            present = batch[name] != PADDING
            row_of = present.nonzero()[0]
            weights = present.sum(1)[row_of] ** -0.5
            indices = (examples.labels[rows][row_of], batch[name][present])
            sums += sparse.csr_array((weights, indices), shape=(intents, len(vectors))) @ vectors
    counts = np.bincount(examples.labels, minlength=intents)
    return encoder.intents, (sums - np.outer(counts, sums.sum(0) / counts.sum())) / np.maximum(
        1, counts
    )[:, None]
