"""Finds inputs that give the label away, and so were surely recorded after the request."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from askahead.common.timeutil import DAY
from askahead.data.snapshot import Rows, Table

_ROWS_SAMPLED = 10_000
_MIN_ROWS_TESTED = 50
# A rare error code may well settle the intent of the few rows that have it.
_LEAST_FEATURE_SHARE = 0.5
# Where every request is there twice, only the later half has its copy behind it.
_LEAST_HISTORY_SHARE = 0.25
_MINUTE = 60 * 10**6
_AGES_TRIED = (2 * _MINUTE, 15 * _MINUTE, 60 * _MINUTE, DAY)


def feature_leak_scores(table: Table, features: Iterable[str], rows: Rows) -> dict[str, float]:
    """The share of the errors of guessing the commonest intent that each feature removes."""
    rows = rows[-_ROWS_SAMPLED:]
    if not len(rows):
        return {}
    labels = _codes(table.column("intent", rows))
    return {
        key: _score(
            _codes(table.feature(key, rows)), labels, table.days[rows], _LEAST_FEATURE_SHARE
        )
        for key in features
    }


def history_leak_score(table: Table, rows: Rows, source: Table, column: str) -> float:
    """The same score for the user's last item in `source`, where that came shortly before."""
    rows = rows[-_ROWS_SAMPLED:]
    if not len(rows):
        return 0
    nearby = np.flatnonzero((source.times >= table.times[rows[0]] - DAY) & ~source.is_logged)
    asked = pd.DataFrame({"user": _users(table, rows), "time": table.times[rows]})
    items = pd.DataFrame(
        {
            "user": _users(source, nearby),
            "known_at": source.column("known_at", nearby).cast(pa.int64()).to_numpy(),
            "item": _codes(source.column(column, nearby)),
        }
    )
    items = items[(items["item"] >= 0) & (items["user"] != "")].sort_values("known_at")
    last = pd.merge_asof(
        asked, items, left_on="time", right_on="known_at", by="user", allow_exact_matches=False
    )
    labels, age = _codes(table.column("intent", rows)), last["time"] - last["known_at"]
    recent_items = (np.where(age <= oldest, last["item"], -1) for oldest in _AGES_TRIED)
    return max(
        _score(each, labels, table.days[rows], _LEAST_HISTORY_SHARE) for each in recent_items
    )


def _users(table: Table, rows: Rows) -> pd.Series:
    return table.column("user_id", rows).fill_null("").to_pandas().astype(object)


def _codes(column: pa.Array) -> NDArray[np.int32]:
    """A number for each distinct value, and -1 for an empty cell."""
    return column.dictionary_encode().indices.fill_null(-1).to_numpy()


def _score(
    values: NDArray[np.int32],
    labels: NDArray[np.int32],
    days: NDArray[np.datetime64],
    least_share: float,
) -> float:
    """The newest day is also tried alone, since a leak that began today would fill the holdout."""
    pairs = pd.DataFrame({"value": values, "label": labels})
    return max(_errors_removed(each, least_share) for each in (pairs, pairs[days == days[-1]]))


def _errors_removed(pairs: pd.DataFrame, least_share: float) -> float:
    """The guesses are learned on half the rows and tested on the rest, so an id scores nothing."""
    held = pairs[pairs["value"] >= 0]
    if len(held) < least_share * len(pairs):
        return 0
    learning = np.random.default_rng(0).random(len(held)) < 0.5
    commonest = held[learning].value_counts().reset_index().drop_duplicates("value")
    tested = held[~learning].merge(commonest, on="value", suffixes=("", "_guess"))
    if len(tested) < max(_MIN_ROWS_TESTED, (~learning).sum() / 2):
        return 0
    plain_errors = len(tested) - tested["label"].value_counts().iloc[0]
    if plain_errors < _MIN_ROWS_TESTED / 2:
        return 0
    return max(0, 1 - (tested["label"] != tested["label_guess"]).sum() / plain_errors)
