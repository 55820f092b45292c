"""Lists the stored versions, each with its state and the days that it learned from."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from askahead.errors import AskaheadError
from askahead.records.manifest import Manifest
from askahead.records.pointer import Pointer
from askahead.registry.lineage import days_learned
from askahead.registry.standing import Role, Standing, State, role_of, standing_of
from askahead.registry.store import Damaged, Store
from askahead.spec.base import Spec


@dataclass(frozen=True)
class StoredVersion:
    standing: Standing
    days: frozenset[dt.date] = frozenset()
    """The days that it learned from."""
    damage: str | None = None

    @property
    def version(self) -> str:
        return self.standing.version

    @property
    def manifest(self) -> Manifest | None:
        return self.standing.manifest

    @property
    def role(self) -> Role:
        return self.standing.role

    @property
    def state(self) -> State:
        return "damaged" if self.damage and not self.standing.is_pruned else self.standing.state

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
    pointer = store.shown_pointer()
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
        if version not in (pointer := store.shown_pointer()).pruned:  # as by a night, meanwhile
            raise
    days = frozenset(days_learned(manifest, spec) if manifest else ())
    return StoredVersion(standing_of(store, pointer, version), days, damage)


def newest_pending(store: Store, pointer: Pointer) -> str | None:
    """The version that a person would promote: the last to pass the gate, if it never went live.

    Trials and the versions that a person rejected do not count.
    """
    manifests = []
    for version in {*store.versions()} - {*pointer.pruned}:
        with suppress(Damaged):
            manifests.append(store.manifest(version))
    roles = [(each, role_of(pointer, each.version, each)) for each in manifests]
    passed = (pair for pair in roles if pair[1] not in ("trial", "rejected"))
    last = max(passed, key=lambda pair: pair[0].order, default=None)
    return last[0].version if last and last[1] == "pending" else None


def _order(each: StoredVersion) -> tuple[str, str, str]:
    """A name ends in a random suffix, so versions of one date go by their runs' ids."""
    if each.manifest:
        return str(each.manifest.date), each.manifest.run_id, each.version
    return each.version, "", ""
