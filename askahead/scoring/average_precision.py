"""Each intent's exact average precision, in memory that does not grow with rows times intents.

The precision at a row needs only the number of rows that score as high for that row's intent.
Given each row's score for its own intent, one more pass over all the scores counts those.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Batches = Iterable[NDArray[Any]]
"""Scores in order of rows. Each batch has a column for each intent."""

_SCORES_AT_ONCE = 2**25
_ROWS_TRANSPOSED = 64  # at a time, so that they stay in the processor's cache


def average_precisions(
    batches: Batches, labels: NDArray[Any], own: NDArray[Any]
) -> NDArray[np.float64]:
    """Return the average precision of each column that is some row's label.

    `labels` holds the column of each row's true intent or -1, and `own` its score for that.
    """
    order = np.lexsort((own, labels))[np.count_nonzero(labels < 0) :]
    if not len(order):
        return np.zeros(0)
    columns, starts = np.unique(labels[order], return_index=True)
    thresholds = np.split(own[order], starts[1:])  # for each intent, ascending
    as_high = [np.zeros(len(each), np.int64) for each in thresholds]
    for block in _by_column(batches, columns, len(labels), own.dtype):
        block.sort(axis=1)
        for scores, hits, counts in zip(block, thresholds, as_high, strict=True):
            counts += len(scores) - scores.searchsorted(hits)
    found = (len(hits) - hits.searchsorted(hits) for hits in thresholds)
    return np.array(
        [np.mean(hits / np.maximum(hits, rows)) for hits, rows in zip(found, as_high, strict=True)]
    )


def _by_column(
    batches: Batches, columns: NDArray[Any], rows: int, dtype: np.dtype[Any]
) -> Iterator[NDArray[Any]]:
    """Gather the batches into blocks of [columns, rows]. Each block overwrites the one before."""
    width = min(rows, max(_ROWS_TRANSPOSED, _SCORES_AT_ONCE // len(columns)))
    block, filled = np.empty((len(columns), width), dtype), 0
    for batch in batches:
        for first in range(0, len(batch), _ROWS_TRANSPOSED):
            scores = batch[first : first + _ROWS_TRANSPOSED].take(columns, axis=1)
            if filled + len(scores) > width:
                yield block[:, :filled]
                filled = 0
            block[:, filled : filled + len(scores)] = scores.T
            filled += len(scores)
    yield block[:, :filled]
