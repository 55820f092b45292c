"""The step that writes a new memory from the checked snapshot, and then fills the review queue.

It also runs when drift detection or training has failed, since the rows are sound all the same.
"""

import tempfile
from pathlib import Path

from askahead.data.snapshot import Snapshot
from askahead.errors import explain
from askahead.night.context import Artifact, StepContext, pipeline_step
from askahead.night.memory import write_memory
from askahead.night.pinned import guard_memory
from askahead.night.review_queue import review_tonight
from askahead.protocols.memory import HeldBack, Memory
from askahead.records.memory import MemoryManifest
from askahead.records.run import MEMORY_STEP
from askahead.registry.forgotten import ForgottenList
from askahead.registry.memories import Memories, is_newer


def run(night: str, snapshot: Artifact) -> None:
    """In a trial the step does nothing, and leaves no line in the record."""
    if not StepContext(night, MEMORY_STEP).record.trial:
        _run(night, snapshot=snapshot)


@pipeline_step(MEMORY_STEP)
def _run(step: StepContext, snapshot: Path) -> None:
    checked = Snapshot(snapshot)
    step.say(remembered := _remember(step, checked))
    if review := step.task.review:
        try:
            step.say("; ".join(filter(None, [remembered, review_tonight(step, review, checked)])))
        except Exception as error:  # the night's model and memory are sound all the same
            warning = str(explain(error, "The review queue"))
            warning = f"The review queue was not refreshed. {step.spec.masker.text(warning)}"
            step.record.warn(warning)


def _remember(step: StepContext, checked: Snapshot) -> str:
    if not (memory := step.task.memory):
        return "this task keeps none"
    run_id = step.night.run_id
    current, summary = Memories(step.store).current(), ""
    if not current or not is_newer(current, checked.info.date, run_id):
        try:
            current, summary = _refresh(step, memory, checked)
        except HeldBack as cause:
            current = _keep_current(step, memory)
            step.record.memory = current.name if current else None
            step.record.warn(f"The memory was not refreshed. {cause}")
            return "held back"
    step.record.memory = current.name
    is_ours = current.run_id == run_id
    return f"{current.name} is current: {summary if is_ours else 'it is newer than this run'}"


def _keep_current(step: StepContext, memory: Memory) -> MemoryManifest | None:
    """Keep the memory that servers have, but nothing in it of anyone who was since forgotten."""
    memories, forgotten = Memories(step.store), ForgottenList(step.spec).read()
    with memories.as_served() as copy:
        if any(copy.iterdir()) and memory.erase(copy, forgotten):
            memories.rewrite(lambda _, stored: memory.erase(stored, forgotten))
    return memories.current()


def _refresh(step: StepContext, memory: Memory, snapshot: Snapshot) -> tuple[MemoryManifest, str]:
    memories, listing = Memories(step.store), ForgottenList(step.spec)
    forgotten = listing.update()
    suspect = step.record.labels.suspect_days if step.record.labels else []
    with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        summary = write_memory(memory, step.store, snapshot, suspect, forgotten, Path(folder))
        guard_memory(step, snapshot, Path(folder))
        current = memories.add(snapshot.info.date, step.night.run_id, Path(folder))
    if (latest := listing.read()).entries != forgotten.entries:  # `forget` ran meanwhile
        memories.rewrite(lambda _, stored: memory.erase(stored, latest))
    return memories.current() or current, summary
