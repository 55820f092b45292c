"""Loads one version for the server, with the best memory that it can be given."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

import numpy as np

from askahead.common import timeutil
from askahead.protocols.history import HistoryLookup
from askahead.protocols.inference import Responder
from askahead.protocols.task import Task
from askahead.records.memory import MemoryManifest
from askahead.registry.memories import Memories
from askahead.registry.store import Store
from askahead.serving.batching import Batcher
from askahead.spec.intents import IntentChanges

_logger = logging.getLogger("askahead")


@dataclass(frozen=True)
class LoadedVersion:
    version: str
    responder: Responder
    uses_memory: bool
    memory: MemoryManifest | None
    history: HistoryLookup | None
    intent_changes: IntentChanges
    """The renamed and retired intents, which `responder` follows."""

    @cached_property
    def intents(self) -> frozenset[str]:
        return frozenset(self.responder.intents)

    @cached_property
    def batcher(self) -> Batcher:
        return Batcher(self.responder)

    def is_up_to_date(self, memories: list[MemoryManifest]) -> bool:
        """Whether it has the first of the store's memories, or needs none."""
        return not self.uses_memory or self.memory == next(iter(memories), None)


class VersionLoader:
    def __init__(self, task: Task, store: Store) -> None:
        self._task, self._store = task, store
        self._histories = WeakValueDictionary[str, HistoryLookup]()

    def load(
        self,
        version: str,
        memories: list[MemoryManifest],
        held: LoadedVersion | None,
        changes: IntentChanges,
    ) -> LoadedVersion:
        """Load a version with the first of `memories` that works, or else with none.

        `held` is the same version as it is being served. It stays unless there is a better memory.
        """
        uses_memory, problems = self._store.manifest(version).uses_memory, []
        is_usable = held and held.memory and memories and held.intent_changes == changes
        held = held if is_usable else None
        with self._store.bundle(version) as bundle:
            for memory in memories if uses_memory else ():
                if held and held.memory == memory:
                    break
                try:
                    held = self._load(version, bundle, uses_memory, memory, changes)
                    break
                except Exception as error:  # whatever the cause, the version can do without it
                    problems.append(f"the memory {memory.name} cannot be used: {error}")
            loaded = held or self._load(version, bundle, uses_memory, None, changes)
        for problem in problems:  # only now is it certain that the version was not at fault
            _logger.error("%s: %s", self._task.spec.name, problem)
        return loaded

    def _load(
        self,
        version: str,
        bundle: Path,
        uses_memory: bool,
        memory: MemoryManifest | None,
        changes: IntentChanges,
    ) -> LoadedVersion:
        with Memories(self._store).folder(memory) if memory else nullcontext() as folder:
            responder = self._task.load_responder(bundle, folder, changes)
            history = self._history(memory, folder) if uses_memory else None
        self._warm_up(responder)
        return LoadedVersion(version, responder, uses_memory, memory, history, changes)

    def _history(self, memory: MemoryManifest | None, folder: Path | None) -> HistoryLookup | None:
        """The histories are large, so all the versions that read a memory share one copy."""
        name = memory.name if memory else ""
        history = self._histories.get(name)
        if (
            not history
            and self._task.memory
            and (history := self._task.memory.load_history(folder))
        ):
            self._histories[name] = history
        return history

    def _warm_up(self, responder: Responder) -> None:
        """Run sample queries, so that a broken model fails here and not on a user's request."""
        for query in self._task.inference.query_type.warm_ups():
            now = query.time(ZoneInfo(self._task.spec.timezone), timeutil.now())
            scores = responder.scores(query, now)
            if len(scores) != len(responder.intents) or not np.isclose(scores.sum(), 1, atol=1e-3):
                raise ValueError("its scores are not probabilities")
            responder.details(query, now, [0])
