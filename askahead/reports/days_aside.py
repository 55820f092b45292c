"""What `status` and the site say about the days that are set aside now."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Self

from askahead.common.wording import day_ranges
from askahead.records.exclusions import Exclusions
from askahead.records.labels import SuspectDay
from askahead.records.run import RunRecord
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Damaged, Store
from askahead.registry.versions import StoredVersion


@dataclass(frozen=True)
class DaysAside:
    """The suspect days and people's rulings, with private data masked."""

    suspect: list[SuspectDay] = field(default_factory=list)
    exclusions: Exclusions = field(default_factory=Exclusions)
    damage: str | None = None
    """The reason that they cannot be read, if there is one."""

    @classmethod
    def of(cls, store: Store) -> Self:
        stored, mask = SetAside(store), store.masker.text
        try:
            suspect, audit = stored.suspect_days(), stored.exclusions().audit
        except Damaged as error:
            return cls(damage=str(error))
        suspect = [s.model_copy(update={"intent": s.intent and mask(s.intent)}) for s in suspect]
        audit = [ruling.model_copy(update={"reason": mask(ruling.reason)}) for ruling in audit]
        return cls(suspect, Exclusions(audit=audit))

    @property
    def suspect_days(self) -> list[dt.date]:
        return [each.day for each in self.suspect]

    def holds(self, day: dt.date) -> bool:
        return day in self.suspect_days or self.exclusions.is_excluded(day)

    def needing_attention(self, run: RunRecord) -> list[dt.date]:
        """The suspect days that are recent as of this run, or that it was the first to name."""
        return [day for day in self.suspect_days if run.is_recent(day)]

    def needs_repair(self, version: StoredVersion) -> bool:
        """Whether the version surely needs repair, because it learned from an excluded day.

        A suspect day may have been spoilt only after the version learned from it.
        """
        return bool(version.learned_from(self.exclusions.is_excluded))

    def warning_about(self, version: StoredVersion) -> str | None:
        """A sentence, if the version learned from a day that is set aside."""
        if not (days := version.learned_from(self.holds)):
            return None
        verb = "is" if len(days) == 1 else "are"
        return f"{describe_learning(version, days)}, which {verb} now set aside."


def describe_learning(version: StoredVersion, days: list[dt.date]) -> str:
    learned = "may have learned" if version.lineage_is_inferred else "learned"
    return f"{version.version} {learned} from {day_ranges(days)}"
