"""Which days each file held when it was last read, so that old files need not be opened again."""

import datetime as dt
from contextlib import suppress
from typing import Self

from pydantic import Field, ValidationError

from askahead.common.document import Document
from askahead.files.sources import SourceFile
from askahead.spec.base import Spec
from askahead.storage.base import Storage

_KEY = "files.json"


class Entry(Document):
    stamp: str
    last_day: dt.date


class FileIndex(Document):
    reading: str = ""
    """The spec's settings that decide a row's day. If they change, the index starts afresh."""
    files: dict[str, Entry] = Field(default_factory=dict)

    @classmethod
    def kept_in(cls, storage: Storage, spec: Spec) -> Self:
        reading = spec.model_dump_json(include={"timezone", "date_order", "columns"})
        with suppress(ValidationError):  # which only costs time
            kept = cls.model_validate_json(storage.read(_KEY) or b"{}")
            if kept.reading == reading:
                return kept
        return cls(reading=reading)

    def keep(self, storage: Storage) -> None:
        storage.write(_KEY, self.to_bytes())

    def since(self, first: dt.date, files: list[SourceFile]) -> list[SourceFile]:
        """The files that may have rows from `first` on. If none may, all are read, so that the
        night can say when the data ends."""

        def may_matter(file: SourceFile) -> bool:
            known = self.files.get(file.name)
            return not known or known.stamp != file.stamp or known.last_day >= first

        return list(filter(may_matter, files)) or files

    def note(self, file: SourceFile, last_day: dt.date) -> None:
        self.files[file.name] = Entry(stamp=file.stamp, last_day=last_day)
