"""Single times, by the same rules as the columns of a snapshot."""

import datetime as dt
from time import time_ns

DAY = 86_400 * 10**6  # microseconds, like every time here

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_MICROSECOND = dt.timedelta(microseconds=1)
_MINUTE = 60 * 10**6

# From when a row may count as history. A bare date may mean any time of its day. And formats round
# nanoseconds differently, which must not put a request's own record just before it.
KNOWN_AT_SQL = """timestamp + if(
    timestamp = day::TIMESTAMPTZ OR epoch_us(timestamp) % 86400000000 = 0,
    INTERVAL 1 DAY - INTERVAL 1 MILLISECOND, INTERVAL 10 MICROSECOND)"""


def now() -> int:
    return time_ns() // 1000


def known_at(time: int, zone: dt.tzinfo) -> int:
    if time % _MINUTE == 0:
        local = (_EPOCH + time * _MICROSECOND).astimezone(zone)
        if time % DAY == 0 or local.time() == dt.time():
            return microseconds(local + dt.timedelta(1), zone) - 1_000
    return time + 10


def microseconds(moment: dt.datetime, zone: dt.tzinfo) -> int:
    """Since 1970. A moment with no offset is in `zone`."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND
