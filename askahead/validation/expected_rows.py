"""Tells a day that is merely quiet from an export that did not arrive."""

import datetime as dt
import statistics

_ROWS_THAT_ARE_MISSED = 10
_WEEKS = 4
_SATURDAY = 5


def rows_were_due(rows_by_day: dict[dt.date, int], date: dt.date) -> bool:
    """Whether the days since the last row, up to `date`, would usually have brought ten rows."""
    first, last = min(rows_by_day), max(rows_by_day)

    def usual(day: dt.date) -> float:
        latest = last - dt.timedelta((last - day).days % 7)
        alike = (latest - dt.timedelta(weeks=weeks) for weeks in range(_WEEKS))
        if seen := [rows_by_day.get(each, 0) for each in alike if each >= first]:
            return statistics.median(seen)
        return 0 if day.weekday() >= _SATURDAY else statistics.median(rows_by_day.values())

    silent_days = (date - last).days
    silence = (last + dt.timedelta(n + 1) for n in range(min(silent_days, 7 * _WEEKS)))
    return silent_days > 7 * _WEEKS or sum(map(usual, silence)) >= _ROWS_THAT_ARE_MISSED
