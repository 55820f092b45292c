"""Describes rows in one line each, for a person who looks into a model's errors."""

from collections.abc import Mapping

import numpy as np

from askahead.data.owners import owners_of, personal_values
from askahead.data.snapshot import Rows, Table
from askahead.data.values import FeatureBinner

_FEATURES_SHOWN, _MAX_CHARACTERS = 8, 200


def described(
    table: Table, rows: Rows, names: Mapping[str, str] | None = None, among: Rows | None = None
) -> list[str]:
    """Describe each row by its text, or else by its id and its first features.

    `names` has each feature's name by its key. With `among`, a row shows no id, and no value that
    only one user has among those rows.
    """
    if (texts := table.column("text", rows)).null_count < len(rows):
        return [text[:_MAX_CHARACTERS] for text in texts.fill_null("").tolist()]
    ids = table.column("request_id", rows).tolist()
    held = [[f"request_id: {each}"] if each and among is None else [] for each in ids]
    owners = None if among is None else owners_of(table)[among]
    among = rows if among is None else among
    for key, name in (names or {key: key for key in table.features}).items():
        if all(len(each) >= _FEATURES_SHOWN for each in held):
            break
        cells = table.feature(key, among)
        personal = personal_values(FeatureBinner(kind="categorical").instances(cells), owners)
        for each, value in zip(
            held, cells.take(np.searchsorted(among, rows)).tolist(), strict=True
        ):
            each += [f"{name}: {value}"] * (value is not None and value not in personal)
    return [", ".join(each)[:_MAX_CHARACTERS] or "(no features)" for each in held]
