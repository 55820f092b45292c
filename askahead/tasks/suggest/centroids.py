"""Where each intent lies, going by the requests that had it."""

from pathlib import Path

import numpy as np
from scipy import sparse

from askahead.tasks.suggest.encoder import ENCODER_FILE, PADDING, UNSEEN_EVENT, FeatureEncoder
from askahead.tasks.suggest.examples import Array, Examples

_DIMENSIONS = 256


def intent_centroids(features: Path) -> tuple[list[str], Array]:
    """Each intent's mean request, less the mean of all requests.

    No model exists yet, so a request is the sum of a random vector for each of its instances,
    events and past intents, which keeps distances.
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
            owners = present.nonzero()[0]
            weights = present.sum(1)[owners] ** -0.5
            places = (examples.labels[rows][owners], batch[name][present])
            sums += sparse.csr_array((weights, places), shape=(intents, len(vectors))) @ vectors
    counts = np.bincount(examples.labels, minlength=intents)
    return encoder.intents, sums / counts[:, None] - sums.sum(0) / counts.sum()
