"""Divides a table's dated rows by day."""

import datetime as dt
from collections.abc import Iterator

import numpy as np

from askahead.data.snapshot import Rows, Table


def by_day(table: Table, rows: Rows) -> Iterator[tuple[dt.date, slice]]:
    """Yield each day of some dated rows, with the part of `rows` that is from that day."""
    days = table.days[rows]
    for day in np.unique(days):
        yield day.item(), slice(days.searchsorted(day), days.searchsorted(day, "right"))


def sample_of_days(table: Table, rows: Rows, most: int) -> dict[dt.date, Rows]:
    """Draw up to `most` of each day's rows. The same rows always give the same sample."""
    return {
        day: np.sort(np.random.default_rng(0).permutation(rows[part])[:most])
        for day, part in by_day(table, rows)
    }
