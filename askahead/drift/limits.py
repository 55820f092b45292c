"""Which reference days a view is compared with, and how far it may differ from them."""

import datetime as dt
import functools
import itertools
from dataclasses import dataclass

import numpy as np
from scipy import special

from askahead.drift.views import Counts

_MIN_BLOCK_ROWS = 300  # a reference of one small Sunday could never show a change
_DAY_SPREADS = 2.5
_CONFIRMING_CHANCE = 0.002
_UNMISTAKABLE = 1.5  # times the limit; a lesser change may be one odd day
_TYPICAL_STEP = 0.7  # a quantile, below the steps that weekends and launches make
_WEEK = dt.timedelta(7)


def distance(first: Counts, second: Counts) -> float:
    """Jensen-Shannon distance with natural logarithms: from 0 to about 0.83."""
    p, q = first / first.sum(), second / second.sum()
    mean = (p + q) / 2
    return float(np.sqrt(max(0, (special.rel_entr(p, mean) + special.rel_entr(q, mean)).sum() / 2)))


def sampling_noise(first: Counts, second: Counts, chance: float) -> float:
    """The distance that two samples of one distribution exceed with probability `chance`."""
    critical = _chi_squared(_freedom(first, second), chance)
    noise = np.sqrt(critical * _variance_unit(first, second))
    # The distance overstates a small cell that comes up empty. The likelihood ratio does not.
    observed = np.array([first, second])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    ratio = 2 * special.rel_entr(observed, expected).sum()
    if ratio > 1:
        noise = max(noise, distance(first, second) * np.sqrt(critical / ratio))
    return float(noise)


@dataclass(frozen=True)
class Reference:
    counts: Counts
    first_day: dt.date
    limit: float
    same_weekdays: bool = False


class History:
    """One aspect of one view over the reference days."""

    def __init__(
        self, days: list[dt.date], counts: Counts, min_effect: float, chance: float
    ) -> None:
        self._days = days
        self._counts = counts
        self._min_effect = min_effect
        self._chance = chance
        self._starts = _block_starts(counts.sum(axis=1))
        self._blocks = np.add.reduceat(counts, self._starts)
        self._day_variance = _day_variance(self._blocks)

    def reference_for(self, current: Counts, weekdays: set[int]) -> Reference:
        """The days since the view last changed or, in a weekly rhythm, the same weekdays.

        A launch in the reference days is thus flagged once, and so is its end.
        """
        first = self._last_change()
        steady = self._blocks[first:]
        total = steady.sum(axis=0)
        alike = [at for at, day in enumerate(self._days) if day.weekday() in weekdays]
        if alike:
            usual = self._counts[alike].sum(axis=0)
            if self._excess(total, usual, len(steady), len(alike)) > 1 and self._repeats_weekly():
                limit = self._limit(usual, current, len(alike), 1)
                return Reference(usual, self._days[alike[0]], limit, same_weekdays=True)
        limit = self._limit(total, current, len(steady), 1)
        last = self._blocks[-1]
        if distance(total, current) >= limit and not _plainly_differ(last, current):
            # A change too slight to be placed, which the live model has already seen.
            return Reference(last, self._days[self._starts[-1]], self._limit(last, current, 1, 1))
        return Reference(total, self._days[self._starts[first]], limit)

    def _limit(self, first: Counts, second: Counts, first_days: int, second_days: int) -> float:
        # A small day is the work of few people and causes, and so strays further than a full one.
        full_days = min(second_days, second.sum() / self._blocks.sum(axis=1).mean())
        between_days = self._day_variance * (1 / first_days + 1 / full_days)
        noise = sampling_noise(first, second, self._chance)
        return max(self._min_effect, float(np.sqrt(noise**2 + _DAY_SPREADS**2 * between_days)))

    def _excess(self, first: Counts, second: Counts, first_days: int, second_days: int) -> float:
        """Above 1 where the two differ."""
        apart = distance(first, second)
        if apart < self._min_effect:
            return 0
        return apart / self._limit(first, second, first_days, second_days)

    def _last_change(self) -> int:
        """The first block of the last stretch in which no part differs from what follows it."""
        count = len(self._blocks)
        for first in range(count - 2, -1, -1):
            excesses = [
                self._excess(
                    self._blocks[first:cut].sum(axis=0),
                    self._blocks[cut:].sum(axis=0),
                    cut - first,
                    count - cut,
                )
                for cut in range(first + 1, count)
            ]
            if max(excesses) > _UNMISTAKABLE:
                return first + 1 + int(np.argmax(excesses))
        return 0

    def _repeats_weekly(self) -> bool:
        by_day = dict(zip(self._days, self._counts, strict=True))
        pairs = [(by_day[day - _WEEK], by_day[day]) for day in by_day if day - _WEEK in by_day]
        whole_week = {day.weekday() for day in by_day if day - _WEEK in by_day} == {
            day.weekday() for day in by_day
        }
        return whole_week and all(self._excess(*pair, 1, 1) <= 1 for pair in pairs)


def _plainly_differ(first: Counts, second: Counts) -> bool:
    return distance(first, second) > sampling_noise(first, second, _CONFIRMING_CHANCE)


def _block_starts(rows: Counts) -> list[int]:
    """Days joined from the newest backwards until each block has enough rows."""
    starts, gathered = [], 0
    for day in reversed(range(len(rows))):
        gathered += rows[day]
        if gathered >= _MIN_BLOCK_ROWS:
            starts.append(day)
            gathered = 0
    return [0, *reversed(starts[:-1])]  # the oldest block takes what is left over


def _day_variance(blocks: Counts) -> float:
    """How much real days differ, beyond sampling, as a squared distance for one day.

    A typical step between neighbours is not moved by a lasting change, as a spread would be.
    """
    steps = [
        distance(*pair) ** 2 - _freedom(*pair) * _variance_unit(*pair)
        for pair in itertools.pairwise(blocks)
    ]
    if len(steps) < 3:
        return 0
    return max(0, float(np.quantile(steps, _TYPICAL_STEP, method="lower")) / 2)


def _freedom(first: Counts, second: Counts) -> int:
    return max(1, int(np.count_nonzero(first + second)) - 1)


def _variance_unit(first: Counts, second: Counts) -> float:
    """Without drift, the squared distance is this times a chi-squared variable."""
    return (1 / first.sum() + 1 / second.sum()) / 8


@functools.cache
def _chi_squared(freedom: int, chance: float) -> float:
    return special.chdtri(freedom, chance)
