"""Paired bootstrap intervals."""

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 20_000


def paired_interval(
    differences: NDArray[np.float64], tail: float, group_ids: NDArray[np.int64]
) -> tuple[float, float]:
    """Bounds on the mean of per-row differences in [-1, 1]. Each is wrong with chance `tail`.

    Rows of one unit are drawn together. A quarter of an imagined row at each extreme keeps a
    handful of rows from looking certain.
    """
    owners = np.unique(group_ids, return_inverse=True)[1]
    totals = np.column_stack([np.bincount(owners, differences), np.bincount(owners)])
    kinds, counts = np.unique(totals, axis=0, return_counts=True)
    kinds, weights = np.vstack([kinds, [[-1, 1], [1, 1]]]), np.append(counts, [0.25, 0.25])
    # Units are of few distinct kinds, so drawing their counts is much quicker than drawing them.
    drawn = np.random.default_rng(0).multinomial(len(totals), weights / weights.sum(), _RESAMPLES)
    sums, rows = (drawn @ kinds).T
    low, high = np.quantile(sums / rows, [tail, 1 - tail])
    return float(low), float(high)
