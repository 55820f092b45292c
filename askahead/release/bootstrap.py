"""Paired bootstrap intervals."""

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 20_000


def paired_interval(differences: NDArray[np.float64], tail: float) -> tuple[float, float]:
    """Bounds on the mean of per-row differences in [-1, 1]. Each is wrong with chance `tail`.

    A quarter of an imagined row at each extreme keeps a handful of rows from looking certain.
    """
    values, counts = np.unique(differences, return_counts=True)
    values, weights = np.append(values, [-1, 1]), np.append(counts, [0.25, 0.25])
    # Rows take few distinct values, so drawing their counts is much quicker than drawing rows.
    drawn = np.random.default_rng(0).multinomial(
        len(differences), weights / weights.sum(), _RESAMPLES
    )
    low, high = np.quantile(drawn @ values / len(differences), [tail, 1 - tail])
    return float(low), float(high)
