"""What is live, what is in a canary, and the log of how that came about."""

import datetime as dt
import functools
import getpass
import itertools
import os
from contextlib import suppress
from typing import Literal

from pydantic import Field

from askahead.common.document import Document
from askahead.errors import Refusal


def _this_user() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"  # a container's user often has no name


class AuditEntry(Document):
    action: Literal["promote", "override", "rollback", "canary", "withdraw"] = "promote"
    version: str
    """The one that goes live, or that enters or leaves the canary."""
    previous: str | None
    """The one that was live."""
    run_id: str | None = None
    """Of the night that made the move, if one did."""
    reason: str
    share: float | None = None
    at: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    by: str = Field(default_factory=_this_user)


class Canary(Document):
    version: str
    share: float
    since: dt.datetime

    @property
    def experiment(self) -> str:
        return f"{self.version}@{self.since:%Y%m%dT%H%M%S.%f}"


class Pointer(Document):
    """The log lies in the same file as the pointer, so one write changes both or neither."""

    version: str | None = None
    canary: Canary | None = None
    audit: list[AuditEntry] = Field(default_factory=list)
    pruned: list[str] = Field(default_factory=list)
    """Versions are listed here before their files go, so that none can go live meanwhile."""

    def after(self, entry: AuditEntry) -> "Pointer":
        """A new live version ends the canary, whose other arm it replaces."""
        canary = None
        if entry.action == "canary":
            since = self.canary.since if self.canary else entry.at
            canary = Canary(version=entry.version, share=entry.share, since=since)
        live = self.version if entry.action in ("canary", "withdraw") else entry.version
        return Pointer(version=live, canary=canary, audit=[*self.audit, entry], pruned=self.pruned)

    def as_of(self, time: dt.datetime) -> "Pointer":
        return functools.reduce(Pointer.after, (m for m in self.audit if m.at <= time), Pointer())

    def refuse_if_pruned(self, version: str) -> None:
        if version in self.pruned:
            raise Refusal(f"{version} was pruned. To keep more, raise `retention.versions`.")

    def took_back(self, version: str) -> bool:
        """Whether the last word on it was to withdraw it from a canary, or to roll it back."""
        for entry in reversed(self.audit):
            if entry.version == version:
                return entry.action == "withdraw"
            if (entry.action, entry.previous) == ("rollback", version):
                return True
        return False

    def last_with_canary(self) -> "Pointer | None":
        """As it stood during the last canary."""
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
        """After a rollback nothing goes live by itself, until a person promotes a version."""
        changes = (m.action for m in reversed(self.audit) if m.action not in ("canary", "withdraw"))
        return next(changes, None) == "rollback"
