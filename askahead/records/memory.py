"""The documents that describe a model's stored memories."""

import datetime as dt

from pydantic import Field

from askahead.common.document import Document


class DaysSetAside(Document):
    """The days whose labels a memory lacks, and that the server must not take from its log."""

    excluded: set[dt.date] = Field(default_factory=set)
    suspect: set[dt.date] = Field(default_factory=set)

    def covers(self, day: dt.date, label_source: str | None) -> bool:
        return day in self.excluded or (day in self.suspect and label_source != "review")


class MemoryManifest(Document):
    name: str
    """The date, and a random suffix. Replies carry it in their `memory` field."""
    date: dt.date
    """The last day of data that the memory holds."""
    run_id: str
    files: dict[str, str]
    """Each file's SHA-256."""


class MemoryPointer(Document):
    kept: list[MemoryManifest] = Field(default_factory=list)
    """The current memory, and then the one that stands in if it is damaged."""
