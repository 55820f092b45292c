"""Paired bootstrap intervals."""

import numpy as np
from numpy.typing import NDArray

from askahead.data.owners import users_of
from askahead.data.snapshot import Rows, Table

_RESAMPLES = 20_000
_MOST_DRAWN = 48  # distinct totals
_FEWEST_USERS = 5


def resampling_groups(table: Table, rows: Rows) -> NDArray[np.int64]:
    """Number each row by its shop and user or, if it has no user, by its group.

    A handful of ids, such as "anonymous", cannot stand for the users, and are passed over.
    """
    users, shops = (
        column.take(rows).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
        for column in (users_of(table), table.column("shop_id"))
    )
    people, groups = users * (len(rows) + 1) + shops + 1, -1 - table.group_ids[rows]
    found = np.where(users >= 0, people, groups)
    return found if len(np.unique(found)) >= _FEWEST_USERS else groups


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
    shares, mean = weights / weights.sum(), differences.mean()
    sums, rows = _resampled(distinct.astype(float), shares, len(totals), mean).T
    low, high = np.quantile(sums / rows, [tail, 1 - tail])
    return float(low), float(high)


def _resampled(
    totals: NDArray[np.float64], shares: NDArray[np.float64], groups: int, mean: float
) -> NDArray[np.float64]:
    """Return each resample's sum and its number of rows, given each distinct pair of those.

    A multinomial over the distinct totals is much faster than resampling the groups. If those are
    many too, the most influential are drawn, and the sum of the others is close to normal.
    """
    random = np.random.default_rng(0)
    if len(totals) <= 2 * _MOST_DRAWN:
        return random.multinomial(groups, shares, _RESAMPLES) @ totals
    by_influence = np.argsort(-np.abs(totals[:, 0] - mean * totals[:, 1]))
    few, others = by_influence[:_MOST_DRAWN], by_influence[_MOST_DRAWN:]
    drawn = random.multinomial(groups, [*shares[few], shares[others].sum()], _RESAMPLES)
    centre = np.average(totals[others], axis=0, weights=shares[others])
    spread = np.cov(totals[others].T, aweights=shares[others], ddof=0)
    noise = random.multivariate_normal([0, 0], spread, _RESAMPLES) * np.sqrt(drawn[:, -1:])
    return np.asarray(drawn @ np.vstack([totals[few], centre]) + noise)
