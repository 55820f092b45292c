"""Makes a model's memory anew, so that it holds nothing that was since erased or masked."""

import shutil
from pathlib import Path

from askahead.errors import AskaheadError
from askahead.night.rebuilding import rebuild_memory
from askahead.protocols.memory import Memory
from askahead.protocols.task import Task
from askahead.records.forgotten import Forgotten
from askahead.records.memory import MemoryManifest
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.memories import Memories
from askahead.registry.store import Store


def erase_from_memory(
    task: Task, forgotten: Forgotten, warnings: list[str], *, is_in_data: bool
) -> bool:
    """Return whether the memory changed. `is_in_data` says if the person has rows to be counted."""
    if not (memory := task.memory):
        return False

    def edit(current: MemoryManifest, folder: Path) -> bool:
        is_erased = memory.erase(folder, forgotten)
        # Examples are erased one by one, so only counts may break a pinned case to be rid of them.
        fallback = folder if memory.is_read_by_scorers else None
        try:
            return (is_erased or is_in_data) and _rebuild(task, memory, current, folder, fallback)
        except AskaheadError as error:
            warnings.append(
                f"Any counts in the memory of '{task.spec.name}' include them until the next "
                f"night, since it could not be made anew: {error}"
            )
            return is_erased

    return Memories(Store(task.spec)).rewrite(edit)


def mask_memory(task: Task, warnings: list[str]) -> None:
    """A memory that cannot be made anew is deleted."""
    memories = Memories(Store(task.spec))
    try:
        if memory := task.memory:
            memories.rewrite(lambda current, folder: _rebuild(task, memory, current, folder))
    except AskaheadError as error:
        memories.clear()
        warnings.append(
            f"The memory of '{task.spec.name}' could not be made anew, so it was deleted, and the "
            f"model does worse until the next night: {error}"
        )


def _rebuild(
    task: Task,
    memory: Memory,
    current: MemoryManifest,
    folder: Path,
    instead_of: Path | None = None,
) -> bool:
    """Replace the files in `folder`."""
    with rebuild_memory(task, memory, current.date, current.run_id, instead_of) as new:
        IntentRecord(Store(task.spec)).apply(task.spec.intents)
        shutil.rmtree(folder)
        shutil.copytree(new, folder)
    return True
