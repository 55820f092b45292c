"""Makes a model's memory anew, so that it holds nothing that was since erased or masked."""

import shutil
import tempfile
from pathlib import Path

from askahead.data.snapshot import Snapshot
from askahead.data.suspect_labels import set_labels_aside
from askahead.errors import AskaheadError, Refusal
from askahead.ingest.ingest import ingest
from askahead.label_check.check import check_labels, summary
from askahead.night.intent_changes import live_intents
from askahead.night.memory import write_memory
from askahead.protocols.memory import Memory
from askahead.protocols.task import Task
from askahead.records.forgotten import Forgotten
from askahead.records.memory import MemoryManifest
from askahead.registry.forgotten import ForgottenList
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.memories import Memories
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store


def erase_from_memory(
    task: Task, forgotten: Forgotten, warnings: list[str], *, is_in_data: bool
) -> bool:
    """Return whether the memory changed. `is_in_data` says if the person has rows to be counted."""
    if not (memory := task.memory):
        return False

    def edit(current: MemoryManifest, folder: Path) -> bool:
        is_erased = memory.erase(folder, forgotten)
        try:
            return (is_erased or is_in_data) and _rebuild(task, memory, current, folder)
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


def _rebuild(task: Task, memory: Memory, current: MemoryManifest, folder: Path) -> bool:
    """Replace the files in `folder`, from rows that have passed the same checks as a night's."""
    from askahead.validation.suite import validate  # slow to import

    store, run_id = Store(task.spec), current.run_id
    verdicts, exclusions = SetAside(store).verdicts(), SetAside(store).exclusions()
    with tempfile.TemporaryDirectory(prefix="askahead-") as scratch:
        rows, new = Path(scratch, "snapshot"), Path(scratch, "memory")
        snapshot = ingest(task, current.date, rows, live_intents=live_intents(store))
        for check in validate(task, snapshot).checks:
            if check.problem:
                raise Refusal(check.problem)
        after = check_labels(task, snapshot, verdicts, exclusions, run_id)
        suspect = summary(verdicts, after, snapshot, exclusions, run_id).suspect_days
        set_labels_aside(snapshot.examples.path, suspect)
        IntentRecord(store).apply(task.spec.intents)  # the memory will have the new names
        new.mkdir()
        write_memory(memory, store, Snapshot(rows), suspect, ForgottenList(task.spec).update(), new)
        shutil.rmtree(folder)
        shutil.copytree(new, folder)
    return True
