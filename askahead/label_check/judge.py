"""Judges days one by one, each against the trusted days around it."""

import datetime as dt
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from askahead.label_check.jump import Jump, explained_rows, jump_in, shows
from askahead.label_check.link import Link, faded_columns, is_broken, link_of, usual_strength
from askahead.label_check.sample import Days, Sample
from askahead.records.labels import SuspectDay

MIN_ROWS = 20
"""A day with fewer labels is not checked, and is no reference for others."""
FARTHEST_REFERENCE = dt.timedelta(28)
LONGEST_WAIT = dt.timedelta(7)
"""How long after a suspect day the next days can still confirm it."""

_REFERENCE_DAYS, _TOPPED_UP_TO, _FEWEST_REFERENCE_DAYS = 14, 7, 2
_CONFIRMING_DAYS = 2
_MOST_NEW = 0.5  # the fraction of a day's rows whose intents no reference day has

Dates = tuple[dt.date, ...]


@dataclass
class Trust:
    """What is known of the days so far."""

    distrusted: set[dt.date] = field(default_factory=set)
    """The suspect days, which are no reference for others."""
    changes: set[dt.date] = field(default_factory=set)
    """The first day of each confirmed change. No day is compared with one across a change."""


class Judge:
    """Judges the days of one kind of label, and adds the changes that it confirms to `trust`."""

    def __init__(self, days: Days, trust: Trust) -> None:
        self.days, self._trust = days, trust
        self._link = functools.cache(
            lambda day, others, faded: link_of(days[day], self._pooled(others), faded)
        )

    def can_judge(self, day: dt.date) -> bool:
        return day in self.days and len(self._reference(day)) >= _FEWEST_REFERENCE_DAYS

    def judge(self, day: dt.date) -> SuspectDay | None:
        """Return what makes a day suspect, unless it is clean or the next days confirm it."""
        reference = self._reference(day)
        samples = [self.days[each] for each in reference]
        jump, rows = _unexplained_jump(self.days[day], samples)
        if jump:
            found = _jumped(day, jump, rows)
            return self._unless_confirmed(
                found, self._confirming(day, lambda d: shows(jump, d, samples))
            )
        return self._mostly_new(day, rows, samples) or self._broken_link(day, rows, reference)

    def _mostly_new(self, day: dt.date, rows: Sample, reference: list[Sample]) -> SuspectDay | None:
        """Ids in place of names spread over many new labels, of which none jumps on its own."""
        counts = np.sum([each.counts for each in reference], axis=0)
        if rows.counts[counts == 0].sum() <= _MOST_NEW * len(rows):
            return None
        merged = [each.with_new_intents_as_one(counts - each.counts) for each in reference]
        jump, rows = _unexplained_jump(rows.with_new_intents_as_one(counts), merged)
        if not jump:
            return None
        later = self._confirming(
            day, lambda d: shows(jump, d.with_new_intents_as_one(counts), merged)
        )
        return self._unless_confirmed(_jumped(day, jump, rows), later)

    def _broken_link(self, day: dt.date, rows: Sample, reference: Dates) -> SuspectDay | None:
        if day in self._trust.changes:  # the days before it are no measure
            return None
        link, others = self._links(rows, reference, day)
        if not is_broken(link, others):
            return None
        later = self._confirming(day, lambda d: is_broken(*self._links(d, reference, day)))
        # Labels that are shuffled every day agree with no day, and so never come back.
        if later and not link_of(rows, self._pooled(later)).is_present:
            later = ()
        usual = usual_strength(link, others)
        found = SuspectDay(day=day, sign="link", rows=link.rows, usual=usual, found=link.strength)
        return self._unless_confirmed(found, later)

    def _unless_confirmed(self, found: SuspectDay, confirming: Dates) -> SuspectDay | None:
        if not confirming:
            return found
        self._trust.changes.add(found.day)
        self._trust.distrusted -= {*confirming}
        return None

    def _links(self, rows: Sample, reference: Dates, judged: dt.date) -> tuple[Link, list[Link]]:
        """The link of these rows and of each reference day, on the inputs that all still have."""
        faded = faded_columns(rows, [self.days[each] for each in reference])
        own_references = ((day, self._reference(day, without=judged)) for day in reference)
        usual = [self._link(day, others, faded) for day, others in own_references if others]
        return link_of(rows, self._pooled(reference), faded), usual

    def _confirming(self, day: dt.date, shows_change: Callable[[Sample], bool]) -> Dates:
        """The next days that show the same change, if enough do. A quiet day cannot deny it."""
        found: list[dt.date] = []
        for later in sorted(each for each in self.days if day < each <= day + LONGEST_WAIT):
            if shows_change(self.days[later]):
                found.append(later)
            elif 2 * len(self.days[later]) >= len(self.days[day]):
                break
            if len(found) == _CONFIRMING_DAYS:
                return tuple(found)
        return ()

    def _reference(self, day: dt.date, without: dt.date | None = None) -> Dates:
        """The trusted days before this one. Where they are few, later ones are added."""
        start = max((each for each in self._trust.changes if each <= day), default=dt.date.min)
        stop = min((each for each in self._trust.changes if each > day), default=dt.date.max)
        near = sorted(
            each
            for each in self.days.keys() - self._trust.distrusted - {day, without}
            if start <= each < stop and abs(each - day) <= FARTHEST_REFERENCE
        )
        earlier = [each for each in near if each < day]
        is_enough = len(earlier) >= _TOPPED_UP_TO
        return tuple(earlier[-_REFERENCE_DAYS:] if is_enough else near[:_TOPPED_UP_TO])

    def _pooled(self, days: Dates) -> Sample:
        return Sample.pooled([self.days[each] for each in days])


def _unexplained_jump(rows: Sample, reference: list[Sample]) -> tuple[Jump | None, Sample]:
    """Take out the rows that a launch has brought. Return any jump that is left, and the rest."""
    while len(rows) >= MIN_ROWS and (jump := jump_in(rows, reference)):
        if not (explained := explained_rows(jump, rows, Sample.pooled(reference))).any():
            return jump, rows
        rows = rows[~explained]
    return None, rows


def _jumped(day: dt.date, jump: Jump, rows: Sample) -> SuspectDay:
    shares, intent = {"usual": jump.usual, "found": jump.found}, rows.intents[jump.intent]
    return SuspectDay(day=day, sign="jump", rows=len(rows), intent=intent, **shares)
