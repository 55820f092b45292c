"""Sets a version up as the servers will have it, before a person sends traffic to it."""

import datetime as dt
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from askahead.errors import AskaheadError
from askahead.night.trial import missing_inputs
from askahead.protocols.task import Task
from askahead.records.manifest import Manifest
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.memories import Memories
from askahead.registry.store import Store


class _Memory(NamedTuple):
    date: dt.date
    run_id: str
    folder: Path


@dataclass
class Rehearsal:
    """A version and the memory that it will be served with. Only `apply` changes the store."""

    task: Task
    manifest: Manifest
    bundle: Path
    memory: _Memory
    is_outsider: bool
    """Whether it came from a trial or another store, so that no night here has prepared for it."""
    is_memory_new: bool = False
    warning: str | None = None

    def problem(self) -> str | None:
        """Say which of its inputs it would lack, or else which pinned cases it would get wrong."""
        if missing := missing_inputs(self.manifest, self.task):
            return missing
        if not self.task.spec.gate.must_pass:
            return None
        from askahead.api.pinned import failing_cases  # slow to import

        date, _, folder = self.memory
        return failing_cases(self.task, self.manifest, self.bundle, folder, date)

    def apply(self) -> None:
        """Give the servers its memory, and the renames that it or the memory has."""
        spec = self.task.spec
        record = IntentRecord(store := Store(spec))
        if self.is_memory_new:
            record.apply(spec.intents)
            Memories(store).add(*self.memory)
        elif self.is_outsider and self.manifest.intent_changes.mapping == spec.intents.mapping:
            record.apply(record.read().for_spec(spec.intents))


@contextmanager
def rehearse(task: Task, home: Store, version: str, *, as_canary: bool) -> Iterator[Rehearsal]:
    """`home` is the store that has the version.

    If the current memory was not written for it, a new one is, from this spec's data. Another
    store's memory is never copied: it holds that store's users, and rows that may be excluded or
    forgotten here.
    """
    store, manifest = Store(task.spec), home.manifest(version)
    is_outsider = bool(manifest.trial or manifest.origin) or home.location != store.location
    current = (memories := Memories(store)).current()
    with ExitStack() as stack:
        bundle = stack.enter_context(home.bundle(version))
        folder = stack.enter_context(memories.as_served())
        dated = current or manifest
        served = _Memory(dated.date, dated.run_id, folder)
        rehearsal = Rehearsal(task, manifest, bundle, served, is_outsider)
        is_ahead = is_outsider and manifest.date > served.date
        memory = task.memory if manifest.uses_memory else None
        has_one = any(folder.iterdir())  # a damaged one is not served
        if memory and (is_ahead or not (has_one and memory.covers(folder, bundle))):
            from askahead.night.memory import bundles_in_use  # slow to import
            from askahead.night.rebuilding import rebuild_memory

            own, others = {version: bundle}, bundles_in_use(store, stack)
            bundles = others | own if as_canary else own | others  # the live one is first
            date, run_id = max(served[:2], (manifest.date, manifest.run_id))
            try:
                old = folder if has_one else None
                new = rebuild_memory(task, memory, date, run_id, old, bundles)
                rehearsal.memory = _Memory(date, run_id, stack.enter_context(new))
                rehearsal.is_memory_new = True
            except AskaheadError as error:
                rehearsal.warning = (
                    f"{version} has no memory of the data up to {date}, and does worse until a "
                    f"night writes one. None could be written now: {error}"
                )
        yield rehearsal
