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


Actor = Literal["person", "night", "server", "canary"]
"""Who made a change. 0.1.0 logged the end of a canary as `canary`, be it by a night or a server."""

Kind = Literal["promote", "override", "rollback", "canary", "withdraw", "reject", "resume"]


def _inferred_actor(fields: dict[str, object]) -> Actor:
    return (
        "night" if fields.get("run_id") else "canary" if fields.get("by") == "canary" else "person"
    )


class AuditEntry(Document):
    """One change to the live version, to the canary, or to whether a version may ship."""

    action: Literal["promote", "override", "rollback", "canary", "withdraw"] = "promote"
    """The stored form of `kind`. A server of 0.1.0 would stop following the pointer if it met
    any other word here."""
    version: str
    """The version that goes live, that enters or leaves the canary, or that is rejected."""
    previous: str | None
    """The version that was live before the change."""
    run_id: str | None = None
    """The id of the run that trained the version, if that run made the change."""
    reason: str
    share: float | None = None
    restarts_figures: bool = False
    """Whether a running canary's figures start anew, because its share changed."""
    rejects: bool = False
    """Whether a withdrawal is a person's rejection of the version."""
    failed_checks: bool = False
    """Whether a canary was started with an override, although it failed a pinned case or
    lacked an input."""
    at: dt.datetime = Field(default_factory=lambda: dt.datetime.now(dt.UTC))
    by: str = Field(default_factory=this_user)
    actor: Actor = Field(default_factory=_inferred_actor)

    @property
    def kind(self) -> Kind:
        """What happened. `resume` is a promotion of the live version, which lifts a hold."""
        if self.rejects:
            return "reject"
        is_resumption = self.action == "promote" and self.version == self.previous
        return "resume" if is_resumption else self.action

    @property
    def makes_live(self) -> bool:
        """Whether another version is live after this change."""
        return self.kind in ("promote", "override", "rollback")

    def public(self) -> dict[str, object]:
        """The entry as the commands' JSON has it."""
        action = "reject" if self.rejects else self.action
        return self.model_dump(mode="json", exclude={"rejects", "failed_checks"}) | {
            "action": action
        }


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
        canary = self.canary
        if entry.kind == "canary":
            canary = canary or Canary(version=entry.version, share=entry.share, since=entry.at)
            changed = entry.at if entry.restarts_figures else canary.share_changed
            canary = canary.model_copy(update={"share": entry.share, "share_changed": changed})
        elif entry.makes_live or entry.version == self.in_canary:
            canary = None
        live = entry.version if entry.makes_live else self.version
        return Pointer(version=live, canary=canary, audit=[*self.audit, entry], pruned=self.pruned)

    @property
    def in_canary(self) -> str | None:
        return self.canary.version if self.canary else None

    def with_reasons(self, edit: Callable[[str], str]) -> "Pointer":
        """A copy in which each reason is reworded. A night's reason may quote users' data."""
        audit = [entry.model_copy(update={"reason": edit(entry.reason)}) for entry in self.audit]
        return self.model_copy(update={"audit": audit})

    def as_of(self, time: dt.datetime) -> "Pointer":
        """Return the pointer as it was at `time`, by replaying the audit log."""
        return functools.reduce(Pointer.after, (m for m in self.audit if m.at <= time), Pointer())

    @property
    def serving(self) -> list[str]:
        """The versions that take traffic: the live one, and then any canary."""
        return [each for each in (self.version, self.in_canary) if each]

    def refuse_if_pruned(self, version: str) -> None:
        if version in self.pruned:
            raise Refusal(f"{version} was pruned. To keep more, raise `retention.versions`.")

    def last_change(self, version: str) -> AuditEntry | None:
        """The entry that gave a version its present state, if any did."""
        in_canary = version == self.in_canary
        for entry in reversed(self.audit):
            if entry.makes_live and version in (entry.version, entry.previous):
                return entry
            if entry.version == version and (
                entry.action == "withdraw" or (entry.kind == "canary" and in_canary)
            ):
                return entry
        return None

    def took_back(self, version: str) -> bool:
        """Whether the version was last withdrawn from a canary, rejected or rolled back."""
        if version == self.version or not (entry := self.last_change(version)):
            return False
        return entry.kind in ("rollback", "withdraw", "reject")

    def objection_to(self, version: str) -> AuditEntry | None:
        """The rollback or rejection that bars a version. Only going live again clears it."""
        for entry in reversed(self.audit):
            if entry.makes_live and entry.version == version:
                return None
            if (entry.kind, entry.previous) == ("rollback", version):
                return entry
            if (entry.kind, entry.version) == ("reject", version):
                return entry
        return None

    def last_with_canary(self) -> "Pointer | None":
        """Return the pointer as it was during the most recent canary, if there has been one."""
        states = itertools.accumulate(self.audit, Pointer.after, initial=Pointer())
        return next((state for state in reversed(list(states)) if state.canary), None)

    @property
    def lineage(self) -> list[str]:
        """The versions that went live and were not rolled back, oldest first."""
        versions: list[str] = []
        for entry in self.audit:
            if entry.kind == "rollback":  # it may have been live more than once
                versions = [each for each in versions if each != entry.previous]
            if entry.makes_live:
                versions.append(entry.version)
        return [version for version, _ in itertools.groupby(versions)]

    @property
    def hold(self) -> AuditEntry | None:
        """The rollback that has paused automatic promotion, until someone promotes."""
        changes = (
            each for each in reversed(self.audit) if each.makes_live or each.kind == "resume"
        )
        last = next(changes, None)
        return last if last and last.kind == "rollback" else None

    @property
    def is_held(self) -> bool:
        return self.hold is not None
