"""The live pointer: which version is live, which is in a canary, and the audit log."""

import datetime as dt
import functools
import getpass
import itertools
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from pydantic import Field

from askahead.common.document import Document
from askahead.errors import Refusal


def this_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"  # a container's user often has no name


class AuditEntry(Document):
    """One change to the live version or to the canary."""

    action: Literal["promote", "override", "rollback", "canary", "withdraw"] = "promote"
    version: str
    """The version that goes live, or that enters or leaves the canary."""
    previous: str | None
    """The version that was live before the change."""
    run_id: str | None = None
    """The id of the run that made the change, if a run did."""
    reason: str
    share: float | None = None
    restarts_figures: bool = False
    """Whether a running canary's figures start anew, because its share changed."""
    at: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    by: str = Field(default_factory=this_user)


class Canary(Document):
    """A version that serves a fraction of the users, beside the live one."""

    version: str
    share: float
    since: dt.datetime
    share_changed: dt.datetime | None = None

    @property
    def measured_since(self) -> dt.datetime:
        """When the figures start. Pooling two shares would weigh each arm towards other days."""
        return self.share_changed or self.since

    @property
    def assignment(self) -> str:
        """The id by which users are assigned to the arms, whatever the share."""
        return self._id(self.since)

    @property
    def experiment(self) -> str:
        """The id under which the requests that count are logged."""
        return self._id(self.measured_since)

    def _id(self, time: dt.datetime) -> str:
        return f"{self.version}@{time:%Y%m%dT%H%M%S.%f}"


class Pointer(Document):
    """The live version and its audit log, in one file so that a write changes both or neither."""

    version: str | None = None
    canary: Canary | None = None
    audit: list[AuditEntry] = Field(default_factory=list)
    pruned: list[str] = Field(default_factory=list)
    """The pruned versions. Each is listed before its files are deleted, so it cannot go live."""

    def after(self, entry: AuditEntry) -> "Pointer":
        """Return the pointer with `entry` applied. A new live version ends any canary."""
        canary = None
        if entry.action == "canary":
            canary = self.canary or Canary(version=entry.version, share=entry.share, since=entry.at)
            changed = entry.at if entry.restarts_figures else canary.share_changed
            canary = canary.model_copy(update={"share": entry.share, "share_changed": changed})
        live = self.version if entry.action in ("canary", "withdraw") else entry.version
        return Pointer(version=live, canary=canary, audit=[*self.audit, entry], pruned=self.pruned)

    def with_reasons(self, edit: Callable[[str], str]) -> "Pointer":
        """A copy in which each reason is reworded. A night's reason may quote users' data."""
        audit = [entry.model_copy(update={"reason": edit(entry.reason)}) for entry in self.audit]
        return self.model_copy(update={"audit": audit})

    def as_of(self, time: dt.datetime) -> "Pointer":
        """Return the pointer as it was at `time`, by replaying the audit log."""
        return functools.reduce(Pointer.after, (m for m in self.audit if m.at <= time), Pointer())

    def refuse_if_pruned(self, version: str) -> None:
        if version in self.pruned:
            raise Refusal(f"{version} was pruned. To keep more, raise `retention.versions`.")

    def took_back(self, version: str) -> bool:
        """Whether the version was last withdrawn from a canary or rolled back."""
        for entry in reversed(self.audit):
            if entry.version == version:
                return entry.action == "withdraw"
            if (entry.action, entry.previous) == ("rollback", version):
                return True
        return False

    def last_with_canary(self) -> "Pointer | None":
        """Return the pointer as it was during the most recent canary, if there has been one."""
        states = itertools.accumulate(self.audit, Pointer.after, initial=Pointer())
        return next((state for state in reversed(list(states)) if state.canary), None)

    @property
    def lineage(self) -> list[str]:
        """The versions that went live and were not rolled back, oldest first."""
        versions: list[str] = []
        for entry in self.audit:
            if entry.action == "rollback":
                versions.pop()
            elif entry.action in ("promote", "override"):
                versions.append(entry.version)
        return versions

    @property
    def is_held(self) -> bool:
        """Whether automatic promotion is paused, from a rollback until someone promotes."""
        changes = (m.action for m in reversed(self.audit) if m.action not in ("canary", "withdraw"))
        return next(changes, None) == "rollback"
