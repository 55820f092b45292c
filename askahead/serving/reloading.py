"""Keeps the versions that take traffic, and their memory, in step with the store."""

import calendar
import logging
import time
from contextlib import suppress
from dataclasses import dataclass

from askahead.errors import AskaheadError
from askahead.protocols.task import Task
from askahead.records.memory import MemoryManifest
from askahead.records.pointer import Canary
from askahead.registry.ab_test import in_canary
from askahead.registry.intent_changes import AppliedChanges, IntentRecord
from askahead.registry.memories import Memories
from askahead.registry.store import Damaged, Store
from askahead.serving.loading import LoadedVersion, VersionLoader
from askahead.serving.metrics import PrometheusMetrics

_RETRY_SECONDS = 30

_logger = logging.getLogger("askahead")


@dataclass(frozen=True)
class ActiveVersions:
    """The live version and any canary. It is immutable, so no request sees a partial reload."""

    live: LoadedVersion
    canary: Canary | None = None
    candidate: LoadedVersion | None = None

    def serving(self, subject: str | None) -> tuple[LoadedVersion, str | None]:
        """The version that answers this user, and the experiment that the user is in, if any.

        A request without a user or conversation id goes to the live version, outside any
        experiment.
        """
        if not (self.canary and self.candidate and subject):
            return self.live, None
        chosen = in_canary(self.canary.assignment, subject, self.canary.share)
        return self.candidate if chosen else self.live, self.canary.experiment


class ModelReloader:
    """Keeps `active` in step with the store's pointers to its versions and to its memory."""

    def __init__(self, task: Task, store: Store, metrics: PrometheusMetrics) -> None:
        self._task, self._store, self._metrics = task, store, metrics
        self._loader, self._memories = VersionLoader(task, store), list[MemoryManifest]()
        self._retry_at: dict[str, float] = {}
        self.active: ActiveVersions | None = None
        self._applied: AppliedChanges | None = None
        self.intents = AppliedChanges(current=task.spec.intents)
        """The renamed and retired intents that hold now."""

    def refresh(self) -> None:
        """Load the versions that the pointer names, with the current memory.

        If the live version cannot be loaded, the current one keeps serving. At start-up, the newest
        earlier version that loads is served instead.
        """
        name, before = self._task.spec.name, self.active
        try:
            pointer, has_memory = self._store.pointer(), self._read_memories()
            self._read_intents()  # after those, since a night writes it before them
        except Exception:  # nobody can tell whether the right version is served
            self._metrics.behind.labels(name).set(1)
            raise
        live = self._load(pointer.version) if pointer.version else None
        canary = pointer.canary if live else None
        live = live or (self._load(before.live.version) if before else None)
        for earlier in reversed(pointer.lineage[:-1]):
            live = live or self._load(earlier)
        if not live:
            self._metrics.behind.labels(name).set(bool(pointer.version))
            return
        self.active = ActiveVersions(live, canary, self._load(canary.version) if canary else None)
        self._metrics.behind.labels(name).set(live.version != pointer.version)
        is_current = has_memory and live.is_up_to_date(self._memories)
        self._metrics.memory_behind.labels(name).set(live.uses_memory and not is_current)
        if not before or before.live is not live:
            self._announce(live, before.live if before else None)

    def _read_memories(self) -> bool:
        """Return whether the store names a memory. A damaged pointer changes nothing."""
        with suppress(AskaheadError):
            if self._task.load_memory and (kept := Memories(self._store).kept()) != self._memories:
                self._memories, self._retry_at = kept, {}
            return bool(self._memories)
        return False

    def _read_intents(self) -> None:
        """Go by the spec if no night has seen its changes yet, and from the next change on, by
        the store. A damaged file changes nothing."""
        with suppress(Damaged):
            before, applied = self._applied, IntentRecord(self._store).read()
            if applied == before:
                return
            changes = applied.current
            if not before:
                changes = applied.for_spec(self._task.spec.intents)
            elif (before.current, before.earlier) == (applied.current, applied.earlier):
                changes = self.intents.current
            if changes != self.intents.current:
                name = self._task.spec.name
                _logger.info("%s: following the last night's renamed and retired intents", name)
            self._applied, self.intents, self._retry_at = applied, applied.followed_by(changes), {}

    def _load(self, version: str) -> LoadedVersion | None:
        serving = (self.active.live, self.active.candidate) if self.active else ()
        held = next((each for each in serving if each and each.version == version), None)
        changes = self.intents.current
        is_settled = held and held.is_up_to_date(self._memories) and held.intent_changes == changes
        if is_settled or time.monotonic() < self._retry_at.get(version, 0):
            return held
        try:
            loaded = self._loader.load(version, self._memories, held, changes)
        except Exception as error:  # whatever the cause, the old version must keep serving
            self._retry_at[version] = time.monotonic() + _RETRY_SECONDS
            self._metrics.load_failures.labels(self._task.spec.name).inc()
            _logger.error("%s: %s cannot serve: %s", self._task.spec.name, version, error)
            return held
        if held and not loaded.is_up_to_date(self._memories):
            self._retry_at[version] = time.monotonic() + _RETRY_SECONDS
        return loaded

    def _announce(self, live: LoadedVersion, before: LoadedVersion | None) -> None:
        name, memory, metrics = self._task.spec.name, live.memory, self._metrics
        for loaded, is_served in [(before, 0), (live, 1)] if before else [(live, 1)]:
            metrics.live.labels(name, loaded.version).set(is_served)
            if self._task.load_memory:
                read = loaded.memory.name if loaded.memory else ""
                metrics.memory.labels(name, read).set(is_served)
        if self._task.load_memory:
            metrics.memory_date.labels(name).set(
                calendar.timegm(memory.date.timetuple()) if memory else 0
            )
        read = f", with the memory {memory.name}" if memory else ""
        _logger.info("%s: serving %s%s", name, live.version, read)
