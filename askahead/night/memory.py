"""Writes a task's memory from a checked snapshot."""

import datetime as dt
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from askahead.data.snapshot import Snapshot
from askahead.protocols.memory import Memory, MemoryInputs
from askahead.records.forgotten import Forgotten
from askahead.records.memory import DaysSetAside
from askahead.registry.memories import Memories
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Damaged, Store
from askahead.registry.versions import newest_pending

_DAYS_AROUND = range(-3_650, 367)  # the longest history, and days that are excluded in advance


def write_memory(
    memory: Memory,
    store: Store,
    snapshot: Snapshot,
    suspect: Iterable[dt.date],
    forgotten: Forgotten,
    folder: Path,
    bundles: Mapping[str, Path] | None = None,
) -> str:
    """Return a summary of one line. `suspect` holds the days whose labels the snapshot lacks.

    The memory is for the versions in `bundles`, or by default for those that are in use.
    """
    exclusions, date = SetAside(store).exclusions(), snapshot.info.date
    days = (date + dt.timedelta(offset) for offset in _DAYS_AROUND) if exclusions.audit else ()
    excluded = {*snapshot.info.excluded, *filter(exclusions.is_excluded, days)}
    set_aside = DaysSetAside(excluded=excluded, suspect={*suspect})
    with ExitStack() as stack:
        previous = stack.enter_context(Memories(store).for_scorers(memory))
        bundles = bundles or bundles_in_use(store, stack)
        inputs = MemoryInputs(snapshot, bundles, set_aside, forgotten.salt, previous)
        summary = memory.write(inputs, folder)
    memory.erase(folder, forgotten)  # someone may have been forgotten since the snapshot was taken
    return summary


def serving_bundles(store: Store, stack: ExitStack) -> dict[str, Path]:
    """The bundles of the live version and of any canary, as far as they are sound."""
    return _sound_bundles(store, store.pointer().serving, stack)


def bundles_in_use(store: Store, stack: ExitStack) -> dict[str, Path]:
    """The bundles of the versions that serve, and then of any that waits to be promoted."""
    pointer = store.pointer()
    return _sound_bundles(store, [*pointer.serving, newest_pending(store, pointer)], stack)


def _sound_bundles(
    store: Store, versions: Iterable[str | None], stack: ExitStack
) -> dict[str, Path]:
    bundles = {}
    for version in filter(None, versions):
        with suppress(Damaged):
            bundles[version] = stack.enter_context(store.bundle(version))
    return bundles
