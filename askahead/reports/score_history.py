"""The live model's score night by night, and the releases that changed which model that was."""

import bisect
import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.versions import StoredVersion
from askahead.reports.history import Line, RunHistory
from askahead.reports.plots import Axis, Days
from askahead.reports.trends import DAYS_CHARTED


@dataclass(frozen=True)
class Release:
    entry: AuditEntry
    day: dt.date
    """The date of the last night that started before it. The plot goes by the data's dates."""
    position: float
    """Its place on the axis of days, after that night's score."""
    holdout_score: float | None


@dataclass(frozen=True)
class ScoreHistory:
    metric: str
    nights: list[Line]
    """The nights that scored the live model on enough labels."""
    thin_nights: int
    """The number of nights whose labels were too few to plot."""
    releases: list[Release]
    days: Days
    axis: Axis


def score_history(
    history: RunHistory, pointer: Pointer, versions: Mapping[str, StoredVersion]
) -> ScoreHistory | None:
    """Return None if no night has measured anything."""
    nights = history.nights
    measured = sorted((n for n in nights if n.metric), key=lambda night: night.score is not None)
    if not measured or not (metric := measured[-1].metric):
        return None
    last = max(night.date for night in nights)
    first = min(night.date for night in nights if (last - night.date).days < DAYS_CHARTED)
    days = Days(first, last)
    by_day = {n.date: n for n in nights if n.score is not None and n.date >= first}
    scored = [night for _, night in sorted(by_day.items()) if not night.has_few_labels]

    moves: dict[dt.date, list[AuditEntry]] = {}
    for entry in pointer.audit:
        before = bisect.bisect(nights, entry.at, key=lambda night: night.started)
        if entry.makes_live and before and (day := nights[before - 1].date) >= first:
            moves.setdefault(day, []).append(entry)

    def holdout_score(entry: AuditEntry) -> float | None:
        manifest = versions[entry.version].manifest
        return manifest.metrics.get(metric) if manifest and entry.kind != "rollback" else None

    releases = [
        Release(entry, day, days.within(day, 0.5 + 0.5 * n / (len(each) + 1)), holdout_score(entry))
        for day, each in moves.items()
        for n, entry in enumerate(each, 1)
    ]
    values = [night.score for night in scored] + [each.holdout_score for each in releases]
    if not (known := [value for value in values if value is not None]):
        return None
    return ScoreHistory(
        metric, scored, len(by_day) - len(scored), releases, days, Axis.around(known)
    )
