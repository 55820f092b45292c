"""Helpers for single times, held as microseconds since 1970 like the times in a snapshot."""

import datetime as dt
from time import time_ns

DAY = 86_400 * 10**6  # microseconds, like every time here
TWIN_WINDOW = 3_600 * 10**6
"""The longest gap between the server's record of a request or an event, and the export's."""

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_MINUTE = 60 * 10**6
_QUARTER_HOUR = 15 * _MINUTE
_ZONES_IN_QUARTERS = 3_652 * DAY  # since 1980, every zone's midnight is on a quarter of an hour

# The time from which a row may be used as history. A date with no time may mean any time of that
# day, so it counts from the day's end. Other rows count from 10 microseconds later: formats round
# nanoseconds differently, which could otherwise put a request's own record just before it.
KNOWN_AT_SQL = """timestamp + if(
    timestamp = day::TIMESTAMPTZ OR epoch_us(timestamp) % 86400000000 = 0,
    INTERVAL 1 DAY - INTERVAL 1 MILLISECOND, INTERVAL 10 MICROSECOND)"""


def now() -> int:
    return time_ns() // 1000


def known_at(time: int, zone: dt.tzinfo) -> int:
    """Return the time from which a row may be used as history, by the rule of KNOWN_AT_SQL."""
    if time % (_QUARTER_HOUR if time > _ZONES_IN_QUARTERS else _MINUTE) == 0:
        local = dt.datetime.fromtimestamp(time // 10**6, zone)
        if time % DAY == 0 or local.hour == local.minute == local.second == 0:
            return microseconds(local + dt.timedelta(1), zone) - 1_000
    return time + 10


def day_of(time: int, zone: dt.tzinfo) -> dt.date:
    return (_EPOCH + time * _MICROSECOND).astimezone(zone).date()


def start_of(day: dt.date, zone: dt.tzinfo) -> int:
    return microseconds(dt.datetime.combine(day, dt.time.min), zone)


def times_around(first: dt.date, last: dt.date) -> tuple[int, int]:
    """Two times between which these days lie in any time zone."""
    epoch = _EPOCH.date()
    return ((first - epoch).days - 1) * DAY, ((last - epoch).days + 2) * DAY


def microseconds(moment: dt.datetime, zone: dt.tzinfo) -> int:
    """Convert a datetime to microseconds since 1970. A naive one is taken to be in `zone`."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND
