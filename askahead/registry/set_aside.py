"""Keeps the days that are set aside: those that people excluded, and the label check's verdicts."""

import datetime as dt
from collections.abc import Callable, Iterable
from contextlib import suppress

from pydantic import Field

from askahead.common.document import Document
from askahead.records.exclusions import Exclusions, Ruling
from askahead.records.labels import DayVerdict, SuspectDay
from askahead.registry.store import Damaged, Store

_EXCLUSIONS_KEY = "exclusions.json"
_VERDICTS_KEY = "labels.json"


class DayVerdicts(Document):
    days: dict[dt.date, DayVerdict] = Field(default_factory=dict)


class SetAside:
    def __init__(self, store: Store) -> None:
        self._store = store

    def exclusions(self) -> Exclusions:
        return self._store.read(_EXCLUSIONS_KEY, Exclusions) or Exclusions()

    def add_ruling(self, ruling: Ruling) -> None:
        ruling = ruling.model_copy(update={"reason": self._store.masker.text(ruling.reason)})

        def with_ruling(seen: Exclusions) -> Exclusions:
            return seen if ruling in seen.audit else Exclusions(audit=[*seen.audit, ruling])

        self._store.update(_EXCLUSIONS_KEY, Exclusions, with_ruling)

    def reword_reasons(self, edit: Callable[[str], str]) -> None:
        """Edit the reasons of the rulings, and nothing else."""

        def reworded(seen: Exclusions) -> Exclusions:
            audit = [each.model_copy(update={"reason": edit(each.reason)}) for each in seen.audit]
            return Exclusions(audit=audit)

        if self.exclusions().audit:
            self._store.update(_EXCLUSIONS_KEY, Exclusions, reworded)

    def verdicts(self) -> dict[dt.date, DayVerdict]:
        """The verdict on each checked day. If the file is lost, the next night checks anew."""
        with suppress(Damaged):
            return (self._store.read(_VERDICTS_KEY, DayVerdicts) or DayVerdicts()).days
        return {}

    def keep_verdicts(self, days: dict[dt.date, DayVerdict]) -> None:
        self._store.storage.write(_VERDICTS_KEY, DayVerdicts(days=days).to_bytes())

    def suspect_days(self) -> list[SuspectDay]:
        """The days that are suspect now, less those on which a person has ruled."""
        exclusions = self.exclusions()
        return [
            verdict.suspect
            for day, verdict in sorted(self.verdicts().items())
            if verdict.suspect
            and not (exclusions.is_excluded(day) or exclusions.is_vouched_for(day))
        ]

    def among(self, days: Iterable[dt.date]) -> list[dt.date]:
        """Those of the days that are excluded or suspect now."""
        exclusions, suspect = self.exclusions(), {each.day for each in self.suspect_days()}
        return sorted(day for day in days if day in suspect or exclusions.is_excluded(day))
