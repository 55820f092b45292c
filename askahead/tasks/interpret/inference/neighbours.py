"""Scores each intent by how like its examples a turn is.

An intent's likeness is the mean of two cosines: to its centroid, and to its nearest examples. The
first is steady, and the second follows an intent that is said in several ways.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
"""Unit vectors, one in each row."""

_CELLS_SEARCHED = 3
_ROWS_AT_ONCE = 4_096
_SOFTNESS = 0.02  # examples within about this cosine of the nearest all count, and so outvote it
_UNSEARCHED_GAP = 0.1  # how far behind its centroid an intent's unsearched examples are taken to be
# Between these cosines a turn becomes a copy of an example, and the centroid ceases to matter.
_COPY = (0.94, 0.99)


class ExampleIndex:
    """An inverted file: each example is filed under the centroid that is nearest to it.

    A turn is compared only with the examples of its few nearest centroids, so that a reply takes
    the same time however many intents there are. UNK is the last of the `count` intents.
    """

    def __init__(self, vectors: Vectors, labels: NDArray[np.int64], count: int) -> None:
        self._labels = labels
        self._sums = np.stack([vectors[labels == label].sum(axis=0) for label in range(count)])
        self._centroids = unit(self._sums)
        parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
        cells = np.concatenate([(part @ self._centroids.T).argmax(axis=1) for part in parts])
        members = [np.flatnonzero(cells == cell) for cell in range(count)]
        self._cells = [(vectors[each], each) for each in members]

    def likeness(
        self, vectors: Vectors, left_out: Sequence[int | None] | None = None
    ) -> NDArray[np.float32]:
        """How like each intent each turn is, from -1 to about 1: [turns, intents].

        `left_out` gives, for each turn that is itself an example, that example's position.
        """
        rows = map(self._likeness, vectors, left_out or [None] * len(vectors))
        return np.array(list(rows), np.float32).reshape(-1, len(self._cells))

    def _likeness(self, vector: Vectors, left_out: int | None) -> NDArray[np.float32]:
        to_centroids = self._centroids @ vector
        cells = [self._cells[cell] for cell in np.argsort(-to_centroids)[:_CELLS_SEARCHED]]
        cosines = np.concatenate([vectors @ vector for vectors, _ in cells])
        examples = np.concatenate([members for _, members in cells])
        if left_out is not None:
            own = self._labels[left_out]
            to_centroids[own] = unit(self._sums[own] - vector) @ vector
            cosines[examples == left_out] = -1
        votes = np.exp(cosines / _SOFTNESS, dtype=np.float64)
        unsearched = np.exp((to_centroids - _UNSEARCHED_GAP) / _SOFTNESS, dtype=np.float64)
        nearest = _SOFTNESS * np.log(
            np.bincount(self._labels[examples], votes, len(to_centroids)) + unsearched
        )
        weight = np.interp(cosines.max(initial=-1), _COPY, (0.5, 1))
        likeness = weight * nearest + (1 - weight) * to_centroids
        likeness[-1] = max(likeness[-1], nearest[-1])  # off-topic turns have no one centre
        return likeness


def unit(vectors: NDArray[np.floating]) -> Vectors:
    """Scale vectors to a length of 1. A vector of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > 1e-3, vectors / np.maximum(lengths, 1e-3), 0).astype(np.float32)
