"""Promotion, rejection, rollback and canaries. Each change is one entry in the audit log."""

from collections.abc import Callable

from askahead.errors import AskaheadError, Refusal, did_you_mean
from askahead.records.audit_sentences import describe_reason
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.standing import Standing, standing_of
from askahead.registry.store import Store

_ATTEMPTS = 50


def promote(
    store: Store,
    version: str,
    reason: str | None,
    *,
    override: bool = False,
    problem: str | None = None,
) -> AuditEntry | None:
    """Make a version live, which lifts any hold. Return None if there was nothing to change.

    `problem` is anything that speaks against it, other than what this store has recorded.
    """
    verify(store, version)

    def plan(pointer: Pointer) -> AuditEntry | None:
        is_live = pointer.version == version
        if is_live and not pointer.is_held:
            return None
        against = None if is_live else problem_with(store, pointer, version) or problem
        if against:
            require_override(against, reason, override)
        action = "override" if against else "promote"
        return AuditEntry(
            action=action, version=version, previous=pointer.version, reason=reason or ""
        )

    return update_pointer(store, plan)


def problem_with(store: Store, pointer: Pointer, version: str) -> str | None:
    """What this store has recorded against a version, if anything."""
    standing = standing_of(store, pointer.with_reasons(store.masker.text), version)
    if not standing.obstacle:
        return None
    why = describe_reason(standing.objection) if standing.objection else ""
    return f"{version} {standing.obstacle}. {why}".strip()


def require_override(problem: str, reason: str | None, override: bool) -> None:
    """Refuse because of `problem`, unless a person overrides it and says why."""
    if not (override and reason and reason.strip()):
        raise Refusal(f"{problem} To ship it all the same, add `--override --reason WHY`.")


def reject(store: Store, version: str, reason: str) -> AuditEntry | None:
    """Turn down a version that has never been live, and end its canary if it has one.

    Return None if a person has rejected it already.
    """
    if not reason.strip():
        raise Refusal(f"Say why {version} is rejected, with `--reason WHY`. It is for the audit.")
    require_stored(store, version)

    def plan(pointer: Pointer) -> AuditEntry | None:
        standing = standing_of(store, pointer, version)
        if standing.is_rejected_by_person:
            return None
        if refusal := _why_not_reject(standing):
            raise Refusal(f"{version} cannot be rejected, since {refusal}.")
        return AuditEntry(
            action="withdraw",
            rejects=True,
            version=version,
            previous=pointer.version,
            reason=reason,
        )

    return update_pointer(store, plan)


def _why_not_reject(standing: Standing) -> str | None:
    if standing.role == "live":
        return "it is live. Take it back with `askahead rollback`"
    if standing.has_been_live and standing.role == "canary":
        return "it has been live. End its canary with `askahead canary stop`"
    if standing.has_been_live:
        return "it has been live. It stays out of use unless a person brings it back"
    return "the gate has rejected it already" if standing.role == "rejected" else None


def rollback(store: Store, reason: str | None) -> AuditEntry | None:
    """Go back to the version that was live before the current one."""

    def plan(pointer: Pointer) -> AuditEntry:
        if len(pointer.lineage) < 2:
            raise Refusal(
                "No earlier version was live, or each has been rolled back, so there is none to "
                "roll back to."
            )
        verify(store, version := pointer.lineage[-2])
        return AuditEntry(
            action="rollback", version=version, previous=pointer.version, reason=reason or ""
        )

    return update_pointer(store, plan)


def check_canary(
    store: Store, pointer: Pointer, version: str, reason: str | None, *, override: bool
) -> None:
    """Refuse if the version may not be in a canary now."""
    if not store.manifest(version).passed_gate:
        raise Refusal(f"{version} failed the gate, so it may not serve users. Choose another.")
    if pointer.version in (None, version):
        raise Refusal(f"A canary runs beside another, live version. Promote {version} instead.")
    if pointer.canary and pointer.canary.version != version:
        raise Refusal(f"{pointer.canary.version} is in a canary. End it with `canary stop`.")
    if not pointer.canary and (problem := problem_with(store, pointer, version)):
        require_override(problem, reason, override)


def start_canary(
    store: Store,
    version: str,
    share: float,
    reason: str | None,
    *,
    override: bool = False,
    failed_checks: bool = False,
) -> AuditEntry | None:
    """Start a canary or, if this version is already in one, change its share of the users."""
    verify(store, version)

    def plan(pointer: Pointer) -> AuditEntry:
        check_canary(store, pointer, version, reason, override=override)
        running = pointer.last_change(version) if pointer.canary else None
        return AuditEntry(
            action="canary",
            version=version,
            previous=pointer.version,
            reason=reason or "",
            share=share,
            restarts_figures=bool(pointer.canary and pointer.canary.share != share),
            failed_checks=running.failed_checks if running else failed_checks,
        )

    return update_pointer(store, plan)


def stop_canary(store: Store, reason: str | None) -> AuditEntry | None:
    def plan(pointer: Pointer) -> AuditEntry:
        if not pointer.canary:
            raise Refusal("No canary is running.")
        version = pointer.canary.version
        return AuditEntry(
            action="withdraw", version=version, previous=pointer.version, reason=reason or ""
        )

    return update_pointer(store, plan)


def require_stored(store: Store, version: str, name: str = "The store") -> None:
    if version not in (stored := store.versions()):
        others = did_you_mean(version, reversed(stored)) if stored else "Train one with `run`."
        raise Refusal(f"{name} has no version '{version}'. {others}")


def verify(store: Store, version: str) -> None:
    """Raise unless the version exists, is not pruned, and matches its checksums."""
    require_stored(store, version)
    store.pointer().refuse_if_pruned(version)
    with store.bundle(version):  # opening it verifies every file
        pass


def update_pointer(store: Store, plan: Callable[[Pointer], AuditEntry | None]) -> AuditEntry | None:
    """Apply the change that `plan` returns, and plan again if the pointer changed meanwhile."""
    for _ in range(_ATTEMPTS):
        pointer = store.pointer()
        if (entry := plan(pointer)) is None:
            return None
        pointer.refuse_if_pruned(entry.version)
        if store.move_pointer(entry, pointer):
            return entry
    raise AskaheadError("Others keep moving the live pointer, and nothing was changed. Try again.")
