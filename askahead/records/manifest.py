"""The manifest that describes a stored model version."""

import datetime as dt

from pydantic import Field

from askahead.common.document import Document
from askahead.common.version import __version__
from askahead.records.trial import Trial
from askahead.spec.intents import NO_CHANGES, IntentChanges


class Anchor(Document):
    """An earlier live version, which later candidates must keep up with too."""

    version: str
    date: dt.date


class Origin(Document):
    """The store in which a version was trained, if that is not this one."""

    store: str
    objection: str | None = None
    """What spoke against the version there, such as "was rolled back"."""


class Manifest(Document):
    version: str
    date: dt.date
    run_id: str
    trained_until: int
    """The time of the newest row that shaped the model, in microseconds since 1970."""
    fingerprint: str
    """A hash of the settings that the model was trained with."""
    intent_changes: IntentChanges = NO_CHANGES
    """The renamed and retired intents that it was trained with."""
    passed_gate: bool
    trial: bool = False
    """Whether a trial trained it. Such a version goes live only if a person promotes it."""
    trial_settings: Trial | None = None
    """How that trial's settings differed from the spec's."""
    metrics: dict[str, float]
    days: dict[dt.date, str] | None = None
    """The days that the model learned from, each with a digest of the rows that it learned from.
    Versions before 0.2 have none."""
    anchor: Anchor | None = None
    """The earlier version that this one had not clearly beaten, if there is one."""
    ancestors: list[str] = Field(default_factory=list)
    """The versions whose weights it started from, one from the other, oldest first."""
    afresh_on: dt.date | None = None
    """The date of the first of them, or its own. Versions before 0.2 have none."""
    forgotten_entries: int = 0
    """The length of the list of forgotten people when its data was read."""
    uses_memory: bool = False
    """Whether it is served with the store's memory. Versions from before 0.2 are not."""
    origin: Origin | None = None
    """Set if `promote --from` brought it here."""
    askahead: str = __version__
    files: dict[str, str] = Field(default_factory=dict)
    """Each file's SHA-256."""

    @property
    def order(self) -> tuple[dt.date, str]:
        """Sorts versions from old to new. Their names do not, as each has a random suffix."""
        return self.date, self.run_id
