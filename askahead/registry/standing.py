"""Where a version stands, according to the audit log.

Every statement about a version's state comes from here: in the commands, on the pages, and in the
rules for promotion and pruning.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from askahead.common.wording import ANY_SPEC
from askahead.records.audit_sentences import by_whom_and_when, describe_reason, undone_by
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.store import Damaged, Store

Role = Literal[
    "live",
    "canary",
    "pending",
    "trial",
    "rejected",
    "superseded",
    "rolled_back",
    "withdrawn",
    "damaged",
]
State = Role | Literal["pruned"]

_ROLE_AFTER: dict[str, Role] = {
    "promote": "superseded",
    "override": "superseded",
    "rollback": "rolled_back",
    "withdraw": "withdrawn",
    "reject": "rejected",
}


@dataclass(frozen=True)
class Standing:
    version: str
    role: Role
    """What became of the version, whether or not its files are still there."""
    manifest: Manifest | None
    """None if it is damaged."""
    change: AuditEntry | None
    """The entry that gave it its role: who, when, why, and from which version to which. None if
    only the gate has judged it."""
    objection: AuditEntry | None
    """The rollback or the rejection because of which it needs an override."""
    has_been_live: bool
    is_pruned: bool
    overtaken_by: str | None
    """The live version, if this one passed the gate and waits, and the live one is newer."""

    @property
    def state(self) -> State:
        return "pruned" if self.is_pruned else self.role

    @property
    def passed_gate(self) -> bool:
        return bool(self.manifest and self.manifest.passed_gate)

    @property
    def is_rejected_by_person(self) -> bool:
        return self.role == "rejected" and self.change is not None

    @property
    def replaced_by(self) -> str | None:
        """The version that went live in its place, if it was live before."""
        was_live = self.role in ("superseded", "rolled_back")
        return self.change.version if was_live and self.change else None

    @property
    def obstacle(self) -> str | None:
        """Why it may go live only with an override, in words that follow its name."""
        if self.objection:
            return f"was {undone_by(self.objection)} {by_whom_and_when(self.objection)}"
        if not self.passed_gate:
            return "failed the gate"
        if self.change and self.change.failed_checks:
            return "needed an override to start its canary"
        origin = self.manifest.origin if self.manifest and not self.has_been_live else None
        return f"{origin.objection} in {origin.store}" if origin and origin.objection else None

    @property
    def needs_override(self) -> bool:
        return self.role != "live" and self.obstacle is not None

    @property
    def is_cleared(self) -> bool:
        """Whether it passed the gate, and has not been rolled back, rejected or withdrawn since."""
        return not self.obstacle and self.role != "withdrawn"

    @property
    def label(self) -> str:
        """Its role in a few words."""
        if self.role == "rejected":
            return "rejected by a person" if self.change else "rejected by the gate"
        return self.role.replace("_", " ")

    @property
    def verdict(self) -> str:
        """The gate's verdict and anything that has overtaken it, in words that follow its name."""
        if not self.passed_gate:
            return "failed the gate"
        if self.objection:
            return f"passed the gate, but was {undone_by(self.objection)}"
        if self.obstacle:
            return f"passed the gate, but {self.obstacle}"
        return "passed the gate" + ", but was withdrawn" * (self.role == "withdrawn")

    @property
    def sentence(self) -> str:
        """What became of it, with who did that, when and why."""
        # A night's reason says why it trained, which is no part of a version's fate.
        has_reason = self.change and not self.change.run_id
        parts = [self._fate(), describe_reason(self.change) if self.change and has_reason else ""]
        if self.manifest and self.manifest.origin:
            parts.append(f"It came from {self.manifest.origin.store}.")
        if (
            self.passed_gate
            and self.obstacle
            and not (self.change and self.change == self.objection)
        ):
            parts.append(f"Before that, it {self.obstacle}.")
        if self.is_pruned:
            parts.append("Its files have been pruned.")
        return " ".join(filter(None, parts))

    def next_command(self, spec: str = ANY_SPEC) -> str | None:
        """The command that ships it, if it waits for a person and nothing speaks against it."""
        waits = self.state in ("pending", "trial", "canary") and not self.overtaken_by
        return f"askahead promote {spec} {self.version}" if waits and self.is_cleared else None

    def _fate(self) -> str:
        version, change = self.version, self.change
        if not change:
            return self._untouched()
        done = by_whom_and_when(change)
        if self.role == "live":
            if change.kind == "rollback":
                return f"{version} is live again, since {change.previous} was rolled back {done}."
            how = " with an override" if change.kind == "override" else ""
            instead = f", in place of {change.previous}" if change.previous else ""
            return f"{version} is live. It was promoted{how} {done}{instead}."
        return {
            "canary": f"{version} is in a canary, serving {change.share or 0:.0%} of users. "
            f"That was set {done}.",
            "superseded": f"{version} was live, and was replaced by {change.version}, which was "
            f"promoted {done}.",
            "rolled_back": f"{version} was live, and was rolled back to {change.version} {done}.",
            "withdrawn": f"{version} was withdrawn from its canary {done}.",
            "rejected": f"{version} was rejected {done}.",
        }[self.role]

    def _untouched(self) -> str:
        version = self.version
        if self.role == "live":  # the log was cut by hand
            return f"{version} is live."
        if self.role == "damaged":
            return f"{version} has not been live, and its manifest is damaged."
        if self.role == "trial":
            verdict = "passed" if self.passed_gate else "failed"
            if self.overtaken_by:
                newer = f"the newer {self.overtaken_by} is live"
                return f"{version} is a trial that passed the gate, but {newer}."
            return f"{version} is a trial that {verdict} the gate. It never goes live by itself."
        if self.role == "rejected":
            return f"{version} failed the gate, and has not been live."
        if self.overtaken_by:
            return f"{version} passed the gate, but the newer {self.overtaken_by} is live instead."
        return f"{version} passed the gate, and waits for a person to promote or reject it."


def standing_of(store: Store, pointer: Pointer, version: str) -> Standing:
    """Work out where a version stands. To show it to people, pass `store.shown_pointer()`."""
    manifest = _readable(store, version)
    role = role_of(pointer, version, manifest)
    waits = role in ("pending", "trial") and manifest and manifest.passed_gate
    live = _readable(store, pointer.version) if waits and pointer.version else None
    return Standing(
        version,
        role,
        manifest,
        change=pointer.last_change(version),
        objection=pointer.objection_to(version),
        has_been_live=any(e.makes_live and e.version == version for e in pointer.audit),
        is_pruned=version in pointer.pruned,
        overtaken_by=live.version if live and manifest and live.order > manifest.order else None,
    )


def role_of(pointer: Pointer, version: str, manifest: Manifest | None) -> Role:
    if version == pointer.version:
        return "live"
    if version == pointer.in_canary:
        return "canary"
    if change := pointer.last_change(version):
        return _ROLE_AFTER[change.kind]
    if manifest is None:
        return "damaged"
    if manifest.trial:
        return "trial"
    return "pending" if manifest.passed_gate else "rejected"


def _readable(store: Store, version: str) -> Manifest | None:
    with suppress(Damaged):
        return store.manifest(version)
    return None
