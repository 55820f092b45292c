"""Finds features that give the label away, which were surely filled in after the request."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from askahead.data.snapshot import Rows, Table

_ROWS_SAMPLED = 10_000
_MIN_ROWS_TESTED = 50


def leak_scores(table: Table, features: Iterable[str], rows: Rows) -> dict[str, float]:
    """How much of the error of guessing the commonest intent each feature removes by itself.

    The newest day is also tried alone: a leak that began today would fill the holdout, and
    carry the candidate through the gate.
    """
    rows = rows[-_ROWS_SAMPLED:]
    if not len(rows):
        return {}
    labels = table.column("intent", rows).dictionary_encode().indices.to_numpy()
    newest_day = table.days[rows] == table.days[rows[-1]]
    scores = {}
    for feature in features:
        codes = table.feature(feature, rows).dictionary_encode().indices.fill_null(-1).to_numpy()
        pairs = pd.DataFrame({"value": codes, "label": labels})
        scores[feature] = max(_error_removed(pairs), _error_removed(pairs[newest_day]))
    return scores


def _error_removed(pairs: pd.DataFrame) -> float:
    """Learned on half the rows and tested on the rest, so that an id scores nothing."""
    held = pairs[pairs["value"] >= 0]
    if 2 * len(held) < len(pairs):
        return 0  # a rare error code may well settle the intent of the few rows that have it
    learning = np.random.default_rng(0).random(len(held)) < 0.5
    commonest = held[learning].value_counts().reset_index().drop_duplicates("value")
    tested = held[~learning].merge(commonest, on="value", suffixes=("", "_guess"))
    if len(tested) < max(_MIN_ROWS_TESTED, (~learning).sum() / 2):
        return 0
    plain_errors = len(tested) - tested["label"].value_counts().iloc[0]
    if plain_errors < _MIN_ROWS_TESTED / 2:
        return 0
    return max(0, 1 - (tested["label"] != tested["label_guess"]).sum() / plain_errors)
