"""The live model on a table of the user's: its predictions, or its metrics."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from askahead.data.ingest import ingest_for_queries
from askahead.data.snapshot import Snapshot, Table
from askahead.errors import Refusal
from askahead.release.evaluation import rank
from askahead.release.metrics import top_intents
from askahead.release.store import Store
from askahead.task import Scorer, Task


@dataclass(frozen=True)
class LiveMetrics:
    version: str
    rows: int
    metrics: dict[str, float]


def predict(task: Task, location: str, top_k: int) -> pa.Table:
    """A row for each request or user's turn, in input order: ids, intents, then their scores."""
    with _live_model_on(task, location, labelled=False) as (_, model, table, snapshot):
        best, scores = [], []
        rows = np.flatnonzero(table.is_example)
        if not len(rows):
            raise Refusal(f"{location} has only the agent's turns. Give a file with a user's turn.")
        for batch in model.scores(table, rows, snapshot):
            best.append(top_intents(batch, top_k))
            scores.append(np.take_along_axis(batch, best[-1], axis=1))
        schema, names = task.sources()[0].schema, pa.array(model.intents)
        ids = [*schema.identity, *(column for column in schema.required if column != "intent")]
        columns = {c: cells for c in ids if (cells := table.column(c, rows)).null_count < len(rows)}
        for place, intents in enumerate(np.concatenate(best).T, start=1):
            columns[f"intent_{place}"] = names.take(intents)
        for place, values in enumerate(np.concatenate(scores).T, start=1):
            columns[f"score_{place}"] = values
        return pa.table(columns).take(np.argsort(table.column("place", rows).to_numpy()))


def evaluate_live(task: Task, location: str) -> LiveMetrics:
    """Rows with no label are left out."""
    with _live_model_on(task, location, labelled=True) as (version, model, table, snapshot):
        rows = np.flatnonzero(table.labelled)
        if not len(rows):
            raise Refusal(f"No row of {location} has an intent. Add labels, or use `predict`.")
        metrics = rank(model, table, rows, snapshot).summary(task.scorecard.shown)
        return LiveMetrics(version, len(rows), metrics)


@contextmanager
def _live_model_on(
    task: Task, location: str, *, labelled: bool
) -> Iterator[tuple[str, Scorer, Table, Snapshot]]:
    store = Store(task.spec)
    version = store.pointer().version
    if version is None:
        raise Refusal(
            f"No model is live in {store.storage.locate('')}. Train one with `askahead run`."
        )
    with store.bundle(version) as bundle, tempfile.TemporaryDirectory(prefix="askahead-") as folder:
        table, snapshot = ingest_for_queries(task, location, Path(folder), labelled=labelled)
        yield version, task.load_model(bundle), table, snapshot
