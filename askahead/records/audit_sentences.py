"""Puts the audit log's entries into words."""

from askahead.common.wording import ANY_SPEC, shortened
from askahead.records.hindsight import naming_live
from askahead.records.pointer import AuditEntry

_LONGEST_REASON = 500
_MACHINES = {"night": "a night", "server": "the server", "canary": "the server or a night"}


def who(entry: AuditEntry) -> str:
    """The person's name, or what made the change by itself."""
    return _MACHINES.get(entry.actor, entry.by)


def by_whom_and_when(entry: AuditEntry) -> str:
    return f"by {who(entry)} on {entry.at:%Y-%m-%d at %H:%M} UTC"


def undone_by(objection: AuditEntry) -> str:
    return "rejected" if objection.rejects else "rolled back"


def describe_move(entry: AuditEntry) -> str:
    """From which version to which the pointer moved, or what changed while it stayed."""
    if entry.makes_live:
        return f"{entry.previous or 'no model'} → {entry.version}"
    if entry.kind == "resume":
        return f"{entry.version} stays live, and the hold is lifted"
    if entry.kind == "canary":
        return f"{entry.version} serves {entry.share or 0:.0%} of users, beside {entry.previous}"
    fate = "is rejected" if entry.kind == "reject" else "leaves the canary"
    return f"{entry.version} {fate}" + (
        f", and {entry.previous} stays live" if entry.previous else ""
    )


def reason_of(entry: AuditEntry) -> str:
    """The reason, in which a night or a server has the version that was live then by its name."""
    return entry.reason if entry.actor == "person" else naming_live(entry.reason, entry.previous)


def describe_reason(entry: AuditEntry) -> str:
    """The reason as a sentence on one line, or nothing if none was given."""
    if not (reason := shortened(reason_of(entry), _LONGEST_REASON)):
        return ""
    return f"Reason: {reason}{'' if reason.endswith(('.', '!', '?', '…')) else '.'}"


def describe_hold(rollback: AuditEntry) -> str:
    opening = (
        f"Releases are on hold, because {rollback.previous} was rolled back to {rollback.version} "
        f"{by_whom_and_when(rollback)}."
    )
    ending = "No candidate goes live until a person promotes a version."
    return " ".join(filter(None, [opening, describe_reason(rollback), ending]))


def command_to_lift(rollback: AuditEntry, spec: str = ANY_SPEC) -> str:
    """The command that lifts a hold and keeps the live version."""
    return f"askahead promote {spec} {rollback.version} --reason WHY"
