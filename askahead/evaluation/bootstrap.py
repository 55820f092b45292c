"""Paired bootstrap intervals."""

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 20_000


def paired_interval(
    differences: NDArray[np.float64], tail: float, group_ids: NDArray[np.int64]
) -> tuple[float, float]:
    """Return a confidence interval for the mean of per-row differences, which lie in [-1, 1].

    Each bound is wrong with probability `tail`. Rows of one group are resampled together. A
    pseudo-count of a quarter of a row at each extreme keeps a handful of rows from looking certain.
    """
    group_of_row = np.unique(group_ids, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(group_of_row, differences), np.bincount(group_of_row)])
    distinct, counts = np.unique(totals, axis=0, return_counts=True)
    distinct, weights = np.vstack([distinct, [[-1, 1], [1, 1]]]), np.append(counts, [0.25, 0.25])
    # Many groups have the same totals, so a multinomial over the distinct totals is much faster
    # than resampling the groups.
    drawn = np.random.default_rng(0).multinomial(len(totals), weights / weights.sum(), _RESAMPLES)
    sums, rows = (drawn @ distinct).T
    low, high = np.quantile(sums / rows, [tail, 1 - tail])
    return float(low), float(high)
