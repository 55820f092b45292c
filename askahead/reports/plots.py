"""Lays out the plots. Positions are fractions of a plot's size, so that it fits any screen."""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from askahead.records.evaluation import (
    ANCHOR_CHECK,
    MARGIN_CHECK,
    POPULARITY_CHECK,
    Check,
    Comparison,
    title_of,
)
from askahead.records.gate_sentences import describe_slice

_MOST_STEPS = 4
_SMALLEST_SPAN = 0.02


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def around(cls, values: Iterable[float]) -> Self:
        """An axis with round ticks, which holds every finite value."""
        finite = list(filter(math.isfinite, values)) or [0]
        high = max(finite)
        low = min(*finite, high - _SMALLEST_SPAN)
        rough = (high - low) / _MOST_STEPS
        power = 10 ** math.floor(math.log10(rough))
        step = next(times * power for times in (1, 2, 5, 10) if times * power >= rough)
        first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
        return cls([round(number * step, 6) for number in range(first, last + 1)])

    def at(self, value: float) -> float:
        """A value's position from 0 to 1. One beyond the axis is put at its end."""
        low, high = self.ticks[0], self.ticks[-1]
        return min(1, max(0, (value - low) / (high - low)))


@dataclass(frozen=True)
class Days:
    """An axis on which each day has a column of its own."""

    first: dt.date
    last: dt.date

    def middle(self, day: dt.date) -> float:
        return self.within(day, 0.5)

    def within(self, day: dt.date, part: float) -> float:
        return ((day - self.first).days + part) / ((self.last - self.first).days + 1)


class Lead(NamedTuple):
    """One row of the plot of the gate's leads."""

    check: Check
    found: Comparison
    label: str


def leads(checks: Sequence[Check]) -> list[Lead]:
    """The checks that compare the candidate with another model, failures first."""
    ordered = sorted(checks, key=lambda check: check.passed)
    return [Lead(c, c.comparison, _label(c, c.comparison)) for c in ordered if c.comparison]


def axis_of(rows: Sequence[Lead]) -> Axis:
    """An axis for the leads' intervals and limits.

    A clear lead over popularity may run off its end, or it would squeeze the others into a dot.
    """
    close = [row for row in rows if not (row.check.name == POPULARITY_CHECK and row.check.passed)]
    values = (v for row in close or rows for v in (row.found.low, row.found.high, row.check.limit))
    return Axis.around([0, *values])


def _label(check: Check, found: Comparison) -> str:
    metric = title_of(found.metric)
    if check.name == POPULARITY_CHECK:
        return f"{metric}, over popularity"
    if check.name.startswith(ANCHOR_CHECK):
        return f"{metric}, over{check.name.removeprefix(ANCHOR_CHECK)}"
    if check.name == MARGIN_CHECK:
        return f"{metric}, against the margin"
    return f"{metric} on {describe_slice(found.rows_name)}"
