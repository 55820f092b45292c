"""Pairs the records that two logs have of the same happening, by their nearness in time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.common.timeutil import TWIN_WINDOW
from askahead.data import sql

_LARGEST_BURST = 1_000  # records; a shared id such as "guest" may never fall silent
_FORBIDDEN = 1e9
_DETAILS = ("intent", "shop_id", "user_id")

Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]
"""0 stands for an empty cell."""


def nearest_pairs(db: sql.Connection, own: str, logged: str) -> pa.Table:
    """Pair rows of two relations one to one: as many as can be, and then the most alike.

    Each relation has the columns `id`, `key`, `timestamp`, `day`, `intent`, `shop_id` and
    `user_id`. A pair shares its key, has no shop or user that differs, and lies within
    `TWIN_WINDOW`, or on one day if the own row has a bare date. Returns the ids of each pair, as
    `own` and `logged`.
    """
    is_bare = "(timestamp = day::TIMESTAMPTZ OR epoch_us(timestamp) % 86400000000 = 0)"
    timed = _pairs(db, f"(FROM {own} WHERE NOT {is_bare})", logged, "epoch_us(timestamp)")
    db.register("timed_pairs", timed)
    left = f"(FROM {logged} WHERE id NOT IN (SELECT logged FROM timed_pairs))"
    dated = _pairs(db, f"(FROM {own} WHERE {is_bare})", left, "epoch_us(day::TIMESTAMP)")
    return pa.concat_tables([timed, dated])


def _pairs(db: sql.Connection, own: str, logged: str, time: str) -> pa.Table:
    hashes = (f"if({name} IS NULL, 0, hash({name})) AS {name}" for name in _DETAILS)
    columns = f"id, key, {time} AS time, {', '.join(hashes)}"
    found = db.execute(
        f"""WITH own AS (SELECT {columns} FROM {own}), logged AS (SELECT {columns} FROM {logged})
            SELECT id, hash(key) AS key, time, is_own, {", ".join(_DETAILS)} FROM (
                SELECT *, true AS is_own FROM own SEMI JOIN logged USING (key)
                UNION ALL SELECT *, false FROM logged SEMI JOIN own USING (key))
            ORDER BY 2, time, id"""
    ).fetchnumpy()
    ids, keys, times, is_own, labels, *owners = map(np.asarray, found.values())
    # A burst is a run of one key's records with no gap that a pair could not span.
    is_start = np.ones(len(ids), bool)
    is_start[1:] = (keys[1:] != keys[:-1]) | (np.diff(times) > TWIN_WINDOW)
    position = np.arange(len(ids)) - np.flatnonzero(is_start)[is_start.cumsum() - 1]
    starts = np.flatnonzero(position % _LARGEST_BURST == 0)
    sizes = np.diff(starts, append=len(ids))
    owned = np.add.reduceat(is_own.astype(int), starts) if len(ids) else sizes

    plain = starts[(sizes == 2) & (owned == 1)]  # most bursts: one record in each log
    plain = plain[~_differ(owners, plain, plain + 1)]
    pairs = [np.array([plain + ~is_own[plain], plain + is_own[plain]])]
    mixed = (sizes > 2) & (owned > 0) & (owned < sizes)
    for start, size in zip(starts[mixed], sizes[mixed], strict=True):
        burst = np.arange(start, start + size)
        pairs.append(_assign(burst[is_own[burst]], burst[~is_own[burst]], times, labels, owners))
    own_ids, logged_ids = ids[np.hstack(pairs)].astype(np.int64)
    return pa.table({"own": own_ids, "logged": logged_ids})


def _assign(own: Ints, logged: Ints, times: Ints, labels: Hashes, owners: list[Hashes]) -> Ints:
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    lag = (times[own][:, None] - times[logged]) / TWIN_WINDOW
    # A bot asks before its user's request is filed. Squares keep pairs in their order.
    cost = np.where(lag < 0, 4, 1) * lag**2 + (labels[own][:, None] != labels[logged])
    cost[(np.abs(lag) > 1) | _differ(owners, own[:, None], logged)] = _FORBIDDEN
    rows, columns = linear_sum_assignment(cost)
    allowed = cost[rows, columns] < _FORBIDDEN
    return np.array([own[rows[allowed]], logged[columns[allowed]]])


def _differ(owners: list[Hashes], first: Ints, second: Ints) -> NDArray[np.bool_]:
    """Whether two records name different shops or users. One that names none could be anyone's."""
    cells = ((column[first], column[second]) for column in owners)
    return np.any([(a != b) & (a != 0) & (b != 0) for a, b in cells], axis=0)
