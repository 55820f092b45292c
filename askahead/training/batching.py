"""Shuffled batches of rows of similar length, which waste little on padding."""

import numpy as np
from numpy.typing import NDArray

_BATCHES_SORTED_TOGETHER = 16


def length_buckets(
    lengths: NDArray[np.int64], batch_size: int, random: np.random.Generator
) -> list[NDArray[np.int64]]:
    """Split all row indices into shuffled batches of rows with similar lengths."""
    shuffled = random.permutation(len(lengths))
    pool = np.arange(len(lengths)) // (batch_size * _BATCHES_SORTED_TOGETHER)
    ordered = shuffled[np.lexsort((lengths[shuffled], pool))]
    batches = np.split(ordered, range(batch_size, len(ordered), batch_size))
    return [batches[i] for i in random.permutation(len(batches))]
