"""Promotion, rollback and canaries. Each change is one entry in the audit log."""

from collections.abc import Callable

from askahead.errors import AskaheadError, Refusal, did_you_mean
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.store import Store

_ATTEMPTS = 50


def promote(
    store: Store, version: str, reason: str | None, *, override: bool = False
) -> AuditEntry | None:
    """Make a version live. Return None if it is live already."""
    verify(store, version)
    passed = store.manifest(version).passed_gate
    if not passed and not (override and reason and reason.strip()):
        raise Refusal(
            f"{version} failed the gate. To ship it all the same, add `--override --reason WHY`."
        )

    def plan(pointer: Pointer) -> AuditEntry | None:
        if pointer.version == version:
            return None
        action = "promote" if passed else "override"
        return AuditEntry(
            action=action, version=version, previous=pointer.version, reason=reason or ""
        )

    return update_pointer(store, plan)


def rollback(store: Store, reason: str | None) -> AuditEntry | None:
    """Go back to the version that was live before the current one."""

    def plan(pointer: Pointer) -> AuditEntry:
        if len(pointer.lineage) < 2:
            raise Refusal("No earlier version was live, so there is none to roll back to.")
        verify(store, version := pointer.lineage[-2])
        return AuditEntry(
            action="rollback", version=version, previous=pointer.version, reason=reason or ""
        )

    return update_pointer(store, plan)


def start_canary(store: Store, version: str, share: float, reason: str | None) -> AuditEntry | None:
    """Start a canary or, if this version is already in one, change its share of the users."""
    verify(store, version)
    if not store.manifest(version).passed_gate:
        raise Refusal(f"{version} failed the gate, so it may not serve users. Choose another.")

    def plan(pointer: Pointer) -> AuditEntry:
        if pointer.version in (None, version):
            raise Refusal(f"A canary runs beside another, live version. Promote {version} instead.")
        if pointer.canary and pointer.canary.version != version:
            raise Refusal(f"{pointer.canary.version} is in a canary. End it with `canary stop`.")
        return AuditEntry(
            action="canary",
            version=version,
            previous=pointer.version,
            reason=reason or "",
            share=share,
            restarts_figures=bool(pointer.canary and pointer.canary.share != share),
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


def verify(store: Store, version: str) -> None:
    """Raise unless the version exists, is not pruned, and matches its checksums."""
    if version not in (stored := store.versions()):
        others = did_you_mean(version, reversed(stored)) if stored else "Train one with `run`."
        raise Refusal(f"The store has no version '{version}'. {others}")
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
