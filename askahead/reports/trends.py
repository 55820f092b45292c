"""Trends over the run history: the calendar, compute saved, features and accuracy."""

import calendar
import datetime as dt
import itertools
import statistics
from dataclasses import dataclass

from askahead.records.drift import Estimate
from askahead.reports.history import Line, RunHistory

DAYS_CHARTED = 90

_MONTHS = 13
_MOST_FEATURES = 40


@dataclass(frozen=True)
class Month:
    first: dt.date
    days: list[tuple[dt.date, Line | None]]


def months(history: RunHistory) -> list[Month]:
    """Return the calendar of each recent month that had a run, newest first."""
    nights = history.by_date
    firsts = sorted({date.replace(day=1) for date in nights}, reverse=True)[:_MONTHS]

    def month(first: dt.date) -> Month:
        length = calendar.monthrange(first.year, first.month)[1]
        dates = [first + dt.timedelta(n) for n in range(length)]
        return Month(first, [(date, nights.get(date)) for date in dates])

    return list(map(month, firsts))


@dataclass(frozen=True)
class Savings:
    nights: int
    skipped: int
    spent: float
    saved: float
    """The seconds saved, assuming that each skipped night would have taken a median retrain."""


def savings(history: RunHistory) -> Savings:
    nights = history.by_date.values()
    retrains = [line.retraining_seconds for line in nights if line.candidate_version]
    skipped = sum(line.outcome == "skipped" for line in nights)
    spent = sum(line.seconds for line in nights)
    return Savings(len(nights), skipped, spent, skipped * statistics.median(retrains or [0]))


@dataclass(frozen=True)
class Timeline:
    first: dt.date
    last: dt.date
    spans: dict[str, list[tuple[dt.date, dt.date]]]
    """For each feature, the date ranges in which it was present. The latest to change is first."""
    more: int


def timeline(history: RunHistory) -> Timeline | None:
    """Chart the features that appeared or vanished. Return None if none did."""
    lines = list(history.by_date.values())
    checked = [line for line in lines if line.compared_with]
    changes = (name for line in reversed(checked) for name in (*line.appeared, *line.vanished))
    if not (names := list(dict.fromkeys(changes))):
        return None
    first, last = min(lines[0].date, checked[0].date - dt.timedelta(1)), lines[-1].date
    spans = {name: _spans(name, checked, first, last) for name in names[:_MOST_FEATURES]}
    return Timeline(first, last, spans, len(names) - len(spans))


def _spans(
    name: str, checked: list[Line], first: dt.date, last: dt.date
) -> list[tuple[dt.date, dt.date]]:
    """Work out the date ranges in which a feature was present.

    A change stays flagged until a new model has seen it, or until it is undone.
    """
    states: dict[dt.date, bool] = {}
    present, flagged_against = False, None
    for line in checked:
        if name in line.appeared or name in line.vanished:
            present, flagged_against = name in line.appeared, line.compared_with
            states.setdefault(first, not present)
            states[line.date] = present
        elif flagged_against == line.compared_with:
            states[line.date], flagged_against = not present, None
    turns = [next(run) for _, run in itertools.groupby(states.items(), lambda state: state[1])]
    ends = [*(date - dt.timedelta(1) for date, _ in turns[1:]), last]
    return [(start, end) for (start, there), end in zip(turns, ends, strict=True) if there]


class DayAccuracy(Estimate):
    version: str | None


def accuracy(history: RunHistory) -> list[DayAccuracy]:
    """Merge the nights' accuracy estimates by day.

    A day's labels may arrive in a later run, which then scores only the labelled rows. They join
    the day's estimate only if the same version gave both.
    """
    days: dict[dt.date, DayAccuracy] = {}
    for line in history.nights:
        for estimate in line.estimates:
            new = DayAccuracy(version=line.compared_with, **dict(estimate))
            both = (new, days.get(new.day, new))
            fullest = max(both, key=lambda each: each.rows)
            alike = (each for each in both if each.version == fullest.version)
            checked = max(alike, key=lambda each: each.labelled)
            labels = {"labelled": checked.labelled, "actual": checked.actual}
            days[new.day] = fullest.model_copy(update=labels)
    return [days[day] for day in sorted(days) if (max(days) - day).days < DAYS_CHARTED]
