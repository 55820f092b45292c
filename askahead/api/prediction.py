"""Runs a stored model on a user's table, for its predictions or its metrics."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.errors import Refusal
from askahead.ingest.queries import ingest_for_queries
from askahead.protocols.task import Task
from askahead.registry.memories import Memories
from askahead.registry.store import Store
from askahead.scoring.metrics import top_intents
from askahead.scoring.scorer import Scorer, rank


@dataclass(frozen=True)
class LiveMetrics:
    version: str
    rows: int
    metrics: dict[str, float]


def live_version(task: Task) -> str:
    store = Store(task.spec)
    if version := store.pointer().version:
        return version
    raise Refusal(f"No model is live in {store.storage.locate('')}. Train one with `askahead run`.")


def predict(task: Task, location: str, top_k: int) -> pa.Table:
    """Predict for each request or user's turn, in input order: ids, intents, then their scores."""
    return predict_with(task, live_version(task), location, top_k)[0]


def predict_with(task: Task, version: str, location: str, top_k: int) -> tuple[pa.Table, Rows]:
    """Return a version's predictions and, if the input is one file, each one's row number in it."""
    with _model_on(task, version, location, labelled=False) as (model, table, snapshot):
        best, scores = [], []
        rows = np.flatnonzero(table.is_example)
        if not len(rows):
            raise Refusal(f"{location} has only the agent's turns. Give a file with a user's turn.")
        for batch in model.scores(table, rows, snapshot):
            best.append(top_intents(batch, top_k))
            scores.append(np.take_along_axis(batch, best[-1], axis=1))
        schema, names = task.examples.schema, pa.array(model.intents)
        ids = [*schema.identity, *(column for column in schema.required if column != "intent")]
        # The user's own file gets its own words back, though the model read them masked.
        given = {c: table.column(f"{c}_as_given" if c in schema.private else c, rows) for c in ids}
        columns = {name: cells for name, cells in given.items() if cells.null_count < len(rows)}
        for position, intents in enumerate(np.concatenate(best).T, start=1):
            columns[f"intent_{position}"] = names.take(intents)
        for position, values in enumerate(np.concatenate(scores).T, start=1):
            columns[f"score_{position}"] = values
        row_order = table.column("row_order", rows).to_numpy()
        return pa.table(columns).take(np.argsort(row_order)), np.sort(row_order) - 1


def evaluate_live(task: Task, location: str) -> LiveMetrics:
    return evaluate_with(task, live_version(task), location)


def evaluate_with(task: Task, version: str, location: str) -> LiveMetrics:
    """Compute a version's metrics on a table, leaving out the rows with no label."""
    with _model_on(task, version, location, labelled=True) as (model, table, snapshot):
        rows = np.flatnonzero(table.labelled)
        if not len(rows):
            raise Refusal(f"No row of {location} has an intent. Add labels, or use `predict`.")
        metrics = rank(model, table, rows, snapshot).summary(task.scorecard.shown)
        return LiveMetrics(version, len(rows), metrics)


@contextmanager
def _model_on(
    task: Task, version: str, location: str, *, labelled: bool
) -> Iterator[tuple[Scorer, Table, Snapshot]]:
    store = Store(task.spec)
    with (
        store.bundle(version) as bundle,
        Memories(store).for_scorers(task.memory) as memory,
        tempfile.TemporaryDirectory(prefix="askahead-") as folder,
    ):
        model = task.load_scorer(bundle, memory)
        uses_memory = store.manifest(version).uses_memory
        table, snapshot = ingest_for_queries(
            task,
            location,
            Path(folder),
            labelled=labelled,
            intents=model.intents,
            uses_memory=uses_memory,
        )
        yield model, table, snapshot
