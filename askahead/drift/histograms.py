"""Reduces a signal to three small histograms: presence, frequent values and new values.

Each of them reveals a different kind of change.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from askahead.drift.profiles import MAX_VALUES, Counts, Profile, Tally

HISTOGRAMS_PER_SIGNAL = 3
ABSENT = "(absent)"

_MAX_CELLS = 20
_MIN_EXPECTED = 10


@dataclass(frozen=True)
class Histogram:
    name: Literal["presence", "values", "novelty", "score", "lead", "rate"]
    cells: list[str]
    history: Counts
    """The counts, with a row for each reference day and a column for each cell."""
    current: Counts
    only_if_rising: int | None = None
    """If set, a change counts as drift only if this cell's share has grown."""


def histograms(profile: Profile, now: Tally) -> Iterator[Histogram]:
    before = profile.tally()
    if profile.kind in ("rate", "unknown"):
        cells = ["(all others)", profile.name]
        yield Histogram("rate", cells, _presence(before), _presence(now)[0], only_if_rising=1)
        return
    yield Histogram("presence", [ABSENT, "(present)"], _presence(before), _presence(now)[0])
    yield _values(profile.values, before, now)
    if len(profile.values) < MAX_VALUES:  # otherwise an unlisted value may not be new
        yield _novelty(before, now)


def _absent(tally: Tally) -> Counts:
    return tally.rows - tally.present


def _presence(tally: Tally) -> Counts:
    return np.column_stack([_absent(tally), tally.present])


def _values(values: list[str], before: Tally, now: Tally) -> Histogram:
    """Give each frequent value a cell. The long tail, which is mostly noise, shares one."""
    totals = before.counts.sum(axis=0)
    shares = (totals / before.rows.sum() + now.counts[0] / now.rows[0])[:-1] / 2
    frequent = np.argsort(-shares, kind="stable")[:_MAX_CELLS]
    rows = min(before.rows.sum(), now.rows[0])
    kept = np.sort(frequent[shares[frequent] * rows >= _MIN_EXPECTED])

    def pooled(tally: Tally) -> Counts:
        counts = tally.counts[:, kept]
        others = tally.counts.sum(axis=1) - counts.sum(axis=1)
        return np.column_stack([counts, others, _absent(tally)])

    cells = [*(values[position] for position in kept), "(other)", ABSENT]
    return Histogram("values", cells, pooled(before), pooled(now)[0])


def _novelty(before: Tally, now: Tally) -> Histogram:
    """Count the values that are new, which pooling hides when each of them is rare.

    A value is familiar if it occurs on two other reference days. Every day, including the current
    one, is thus judged only by other days.
    """
    days_seen = (before.counts[:, :-1] > 0).sum(axis=0)

    def split(tally: Tally, familiar: Counts) -> Counts:
        known = tally.counts[:, :-1] @ familiar
        return np.column_stack([known + _absent(tally), tally.counts.sum(axis=1) - known])

    history, current = split(before, days_seen >= 3), split(now, days_seen >= 2)[0]
    return Histogram(
        "novelty", ["(familiar or absent)", "(new)"], history, current, only_if_rising=1
    )
