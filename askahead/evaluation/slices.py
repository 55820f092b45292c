"""The subsets of some rows on which two models are compared."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.data.owners import ONE_USERS_VALUE, owners_of, personal_values
from askahead.data.schema import column_key
from askahead.data.snapshot import Rows, Table
from askahead.data.values import FeatureBinner, by_frequency, positions_in
from askahead.evaluation.bootstrap import paired_interval
from askahead.protocols.task import Task
from askahead.records.evaluation import HEAD_INTENTS, TAIL_INTENTS, Comparison
from askahead.scoring.metrics import Ranking
from askahead.scoring.popularity import Popularity

_HEAD_SHARE = 0.8
_VALUES_PER_SLICE = 20
_BINS_PER_SLICE = 4
_FREQUENT_ROWS = 8  # with fewer, even a total loss is not significant
_MOST_INTENTS_GUARDED = 100

Mask = NDArray[np.bool_]


class Slice(NamedTuple):
    name: str
    mask: Mask


def compared(
    ours: Ranking, theirs: Ranking, rows: Slice, metric: str, tail: float, groups: NDArray[np.int64]
) -> Comparison:
    """Compare two models' results on a slice. Each bound is wrong with probability `tail`."""
    candidate, rival = (each.per_row(metric)[rows.mask] for each in (ours, theirs))
    low, high = paired_interval(candidate - rival, tail, groups[rows.mask])
    return Comparison(
        rows_name=rows.name,
        rows=len(candidate),
        metric=metric,
        candidate=candidate.mean(),
        rival=rival.mean(),
        low=low,
        high=high,
    )


def popularity_slices(popularity: Popularity, labels: pa.Array) -> list[Slice]:
    head = positions_in(popularity.head(_HEAD_SHARE), labels) >= 0
    return [Slice(HEAD_INTENTS, head), Slice(TAIL_INTENTS, ~head)]


def intent_slices(labels: pa.Array) -> Iterator[Slice]:
    frequent = [name for name in by_frequency(labels, _FREQUENT_ROWS) if name != UNK]
    positions = positions_in(frequent, labels)
    for position, name in enumerate(frequent[:_MOST_INTENTS_GUARDED]):
        yield Slice(f"intent {name}", positions == position)


def column_slices(task: Task, table: Table, rows: Rows) -> Iterator[Slice]:
    """Yield a slice for each value of each column in `gate.slices`."""
    for name in task.spec.gate.slices:
        key = column_key(name)
        cells = table.feature(key, rows)
        found = FeatureBinner.fit(cells, task.examples.schema.kind(key), _BINS_PER_SLICE).instances(
            cells
        )
        frequent = found.commonest()[:_VALUES_PER_SLICE]
        personal = personal_values(found, owners_of(table)[rows])
        shown = [ONE_USERS_VALUE if value in personal else value for value in found.names]
        slices = [(f"= {shown[code]}", found.rows[found.codes == code]) for code in frequent]
        slices.append(("is anything rarer", found.rows[~np.isin(found.codes, frequent)]))
        slices.append(("is absent", np.setdiff1d(np.arange(len(rows)), found.rows)))
        for description, positions in slices:
            yield Slice(f"{name} {description}", np.isin(np.arange(len(rows)), positions))
