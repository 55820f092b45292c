"""Lists the stored versions, each with its state and the days that it learned from."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from askahead.errors import AskaheadError
from askahead.records.manifest import Manifest
from askahead.records.pointer import Pointer
from askahead.registry.lineage import days_learned
from askahead.registry.store import Damaged, Store
from askahead.spec.base import Spec

State = Literal[
    "live",
    "canary",
    "pending",
    "rejected",
    "superseded",
    "rolled_back",
    "withdrawn",
    "pruned",
    "damaged",
]


@dataclass(frozen=True)
class StoredVersion:
    version: str
    role: State
    """The state that the audit log gives the version, whether or not its files are sound."""
    manifest: Manifest | None
    days: frozenset[dt.date] = frozenset()
    """The days that it learned from."""
    damage: str | None = None

    @property
    def state(self) -> State:
        return "damaged" if self.damage and self.role != "pruned" else self.role

    @property
    def lineage_is_inferred(self) -> bool:
        """Whether its days come from the spec's training window, since it recorded none."""
        return bool(self.manifest and self.manifest.days is None)

    def learned_from(self, is_wanted: Callable[[dt.date], bool]) -> list[dt.date]:
        return sorted(filter(is_wanted, self.days))


def stored_versions(spec: Spec, store: Store, *, verified: bool = False) -> list[StoredVersion]:
    """Return every version, newest first.

    With `verified`, read each one's files to find damage. Otherwise read only its manifest.
    """
    pointer = store.pointer()
    names = {*store.versions(), *(entry.version for entry in pointer.audit)}
    found = [stored_version(spec, store, pointer, name, verified=verified) for name in names]
    return sorted(found, key=_order, reverse=True)


def stored_version(
    spec: Spec, store: Store, pointer: Pointer, version: str, *, verified: bool = False
) -> StoredVersion:
    manifest, damage = None, None
    try:
        manifest = store.manifest(version)
        if verified and version not in pointer.pruned:
            with store.bundle(version):  # opening it verifies every file
                pass
    except Damaged as error:
        damage = str(error)
    except AskaheadError:
        if version not in (pointer := store.pointer()).pruned:  # as by a night, meanwhile
            raise
    days = frozenset(days_learned(manifest, spec) if manifest else ())
    return StoredVersion(version, _role(version, pointer, manifest), manifest, days, damage)


def newest_pending(store: Store, pointer: Pointer) -> str | None:
    """The version that a person would promote: the last to pass the gate, if it never went live."""
    manifests = []
    for version in {*store.versions()} - {*pointer.pruned}:
        with suppress(Damaged):
            manifests.append(store.manifest(version))
    passed = (each for each in manifests if each.passed_gate)
    last = max(passed, key=lambda each: (each.date, each.run_id), default=None)
    return last.version if last and _role(last.version, pointer, last) == "pending" else None


def _role(version: str, pointer: Pointer, manifest: Manifest | None) -> State:
    if version == pointer.version:
        return "live"
    if pointer.canary and version == pointer.canary.version:
        return "canary"
    if version in pointer.pruned:
        return "pruned"
    if pointer.took_back(version):
        last = next(e for e in reversed(pointer.audit) if version in (e.version, e.previous))
        return "rolled_back" if last.action == "rollback" else "withdrawn"
    if version in pointer.lineage:
        return "superseded"
    if manifest is None:
        return "damaged"
    return "pending" if manifest.passed_gate else "rejected"


def _order(each: StoredVersion) -> tuple[str, str, str]:
    """A name ends in a random suffix, so versions of one date go by their runs' ids."""
    if each.manifest:
        return str(each.manifest.date), each.manifest.run_id, each.version
    return each.version, "", ""
