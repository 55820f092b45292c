"""What a bot sends to get suggestions, and what it gets."""

import datetime as dt
import json
import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field

from askahead.common.timeutil import microseconds
from askahead.data.schema import MAX_COLUMNS, column_key
from askahead.protocols.queries import Body, Name, Query, Reply, Text

MAX_HISTORY = 5_000
EVENT_SPACING, INTENT_SPACING = 60, 86_400  # seconds

_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")


def _in_range(moment: dt.datetime) -> dt.datetime:
    if not 1902 <= moment.year < 8999:
        raise ValueError("the year must be from 1902 to 8998")
    return moment


Moment = Annotated[dt.datetime, AfterValidator(_in_range)]
Scalar = bool | int | float | Text | None
Value = Scalar | Annotated[list[Scalar], Field(max_length=2_000)] | dict[Name, Scalar]


class Happening(Body):
    name: Name
    timestamp: Moment | None = None


class SuggestQuery(Query):
    timestamp: Moment | None = None
    """By default now. With no offset, it is in the spec's time zone."""
    features: dict[Name, Value] = Field({}, max_length=MAX_COLUMNS)
    events: list[Name | Happening] = Field([], max_length=MAX_HISTORY)
    """Oldest first. Those that are not before `timestamp` are left out."""
    past_intents: list[Name | Happening] = Field([], max_length=MAX_HISTORY)
    explain: bool = False
    """Whether to say which features drove each suggestion."""

    @classmethod
    def warm_ups(cls) -> list[Self]:
        return [cls(), cls(features={"a": 1}, events=["a"] * 50, past_intents=["a"], explain=True)]

    def time(self, zone: dt.tzinfo) -> int:
        return microseconds(self.timestamp, zone) if self.timestamp else super().time(zone)

    def cells(self) -> dict[str, str]:
        """Each feature that is present, under its key, as the text that a file would give."""
        texts = ((column_key(name), _as_text(value)) for name, value in self.features.items())
        return {key: text for key, text in texts if key and text}


class Driver(BaseModel):
    feature: str
    effect: float
    """How much lower the score would be without the feature."""


class SuggestReply(Reply):
    drivers: dict[str, list[Driver]] | None = None
    """By intent, if the query asked for them."""


def timed(
    items: list[str | Happening], now: int, spacing: int, zone: dt.tzinfo
) -> list[tuple[int, str]]:
    """Each item's time and name. One with no time is `spacing` seconds before the next."""
    found, later = [], now
    for item in reversed(items):
        name, moment = (item, None) if isinstance(item, str) else (item.name, item.timestamp)
        later = microseconds(moment, zone) if moment else min(later, now) - spacing * 10**6
        found.append((later, _WHOLE_NUMBER.sub(r"\1", name) if name.endswith(".0") else name))
    return found[::-1]


def _as_text(value: Value) -> str:
    if isinstance(value, str):
        return value.replace("\u00a0", " ").strip(" \t\r\n")
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
