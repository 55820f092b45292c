"""Loads stored versions for scoring, each with the memory that it would rightly have."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.data.suspect_labels import set_labels_aside
from askahead.data.trained_rows import TrainedRows
from askahead.errors import Refusal
from askahead.ingest.ingest import ingest
from askahead.night.intent_changes import live_intents
from askahead.night.memory import write_memory
from askahead.night.trial import reading_also_for
from askahead.protocols.memory import HeldBack
from askahead.protocols.task import Task
from askahead.records.manifest import Manifest
from askahead.registry.forgotten import ForgottenList
from askahead.registry.lineage import days_learned
from askahead.registry.memories import Memories
from askahead.registry.promotion import verify
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store
from askahead.scoring.scorer import Scorer

LIVE = "live"


@dataclass(frozen=True)
class StoredModel:
    task: Task
    """Read its rows with this task, which has any inputs that a trial added."""
    manifest: Manifest
    bundle: Path
    memory: Path | None
    scorer: Scorer

    def learned(self, table: Table, rows: Rows) -> Rows:
        """Return those of the labelled rows that it trained on, or whose label it remembers.

        A request counts if it is from a day that was trained on, and not after the last such row.
        """
        days = np.array([*days_learned(self.manifest, self.task.spec)], "M8[D]")
        likely = rows[table.undated[rows] | np.isin(table.days[rows], days)]
        trained = TrainedRows.load(self.bundle, self.manifest.trained_until)
        found = np.setdiff1d(likely, trained.untrained(table, likely), assume_unique=True)
        if self.memory and (kind := self.task.memory):
            found = np.union1d(found, kind.has_labels_of(self.memory, self.bundle, table, rows))
        return found


def live_version(task: Task) -> str:
    store = Store(task.spec)
    if version := store.pointer().version:
        return version
    raise Refusal(f"No model is live in {store.storage.locate('')}. Train one with `askahead run`.")


def find_version(task: Task, given: str) -> str:
    """Return the version that a name or "live" stands for, if it is stored and sound."""
    if given == LIVE:
        return live_version(task)
    verify(Store(task.spec), given)
    return given


@contextmanager
def load_models(task: Task, versions: Sequence[str]) -> Iterator[list[StoredModel]]:
    """A version that takes traffic, taken alone, answers exactly as the server does."""
    store = Store(task.spec)
    for version in {*versions} - {*store.pointer().serving}:
        task = reading_also_for(store.manifest(version), task)
    with ExitStack() as stack:
        bundles = {version: stack.enter_context(store.bundle(version)) for version in versions}
        memory = stack.enter_context(Memories(store).for_scorers(task.memory))
        if memory and not (len(bundles) == 1 and versions[0] in store.pointer().serving):
            _cover(task, store, bundles, memory)
        yield [
            StoredModel(
                task,
                store.manifest(each),
                bundles[each],
                memory,
                task.load_scorer(bundles[each], memory),
            )
            for each in versions
        ]


def _cover(task: Task, store: Store, bundles: dict[str, Path], copy: Path) -> None:
    """If a copy of the memory lacks a version, write each one's part as its night would have.

    They all get theirs from the same rows, which may have changed since that night.
    """
    memory, current = task.memory, Memories(store).current()
    if not (memory and current) or all(memory.covers(copy, each) for each in bundles.values()):
        return
    suspect = [each.day for each in SetAside(store).suspect_days()]
    date = max(current.date, *(store.manifest(version).date for version in bundles))
    with tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        try:
            rows = ingest(task, date, Path(folder), live_intents=live_intents(store))
        except Refusal as error:
            raise Refusal(
                f"A version that is not serving gets its memory from the spec's data. {error}"
            ) from error
        set_labels_aside(rows.examples.path, suspect)
        snapshot, forgotten = Snapshot(folder), ForgottenList(task.spec).read()
        for version, bundle in bundles.items():
            with suppress(HeldBack):  # it then keeps the examples that it had
                write_memory(memory, store, snapshot, suspect, forgotten, copy, {version: bundle})
