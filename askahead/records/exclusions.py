"""The days that people have set aside or taken back, as an audit log."""

import datetime as dt
from typing import Literal

from pydantic import Field

from askahead.common.document import Document
from askahead.common.wording import day_range
from askahead.records.pointer import this_user


class Ruling(Document):
    """One `exclude` or `include`, of the days from `first` to `last`."""

    action: Literal["exclude", "include"]
    first: dt.date
    last: dt.date
    reason: str
    at: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    by: str = Field(default_factory=this_user)

    @property
    def span(self) -> str:
        return day_range(self.first, self.last)

    def covers(self, day: dt.date) -> bool:
        return self.first <= day <= self.last


class Exclusions(Document):
    audit: list[Ruling] = Field(default_factory=list)
    """Oldest first. The newest ruling on a day is the one that holds."""

    def ruling_on(self, day: dt.date) -> Ruling | None:
        return next((each for each in reversed(self.audit) if each.covers(day)), None)

    def is_excluded(self, day: dt.date) -> bool:
        ruling = self.ruling_on(day)
        return bool(ruling and ruling.action == "exclude")

    def is_vouched_for(self, day: dt.date) -> bool:
        """Whether a person included the day. Nobody can vouch for one that had not begun."""
        ruling = self.ruling_on(day)
        return bool(ruling and ruling.action == "include" and day <= ruling.at.date())
